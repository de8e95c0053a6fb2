#pragma once

#include <deque>
#include <map>

#include "base/file_descriptor.h"
#include "formats/store.h"

namespace cairn {

// Adds segments to a store, and removes the oldest to stay within its size. It removes nothing but
// segments and their empty hours. One thread at a time may use it.
class StoreWriter {
 public:
  struct Entry {
    StoredSegment segment;
    uint64_t bytes = 0;  // On the disk.
  };

  // Makes the folder if need be. Throws an Error if it cannot be written, or has another agent.
  StoreWriter(std::string path, uint64_t most_bytes);

  const std::string& path() const { return path_; }
  // In the order in which they were written.
  const std::deque<Entry>& entries() const { return entries_; }
  uint64_t bytes() const;
  // A file appears whole or not at all. Throws an Error if it cannot be written.
  void Add(const StoredSegment& segment, Bytes content);

 private:
  void Open();
  void Note(const StoredSegment& segment, uint64_t size);
  void RemoveOldest();
  void Write(const StoredSegment& segment, Bytes content) const;

  std::string path_;
  uint64_t most_bytes_;
  FileDescriptor folder_;  // It holds the lock.
  uint64_t file_bytes_ = 0;
  std::deque<Entry> entries_;
  std::map<std::string, size_t> segments_by_hour_;
};

}  // namespace cairn
