#pragma once

#include <string>

#include "base/file_descriptor.h"

namespace cairn {

// How far the delivery to one server has come. In a store it is a file, so that the next agent goes
// on from there. One thread at a time may use it.
class Bookmark {
 public:
  struct Position {
    uint64_t segment = 0;   // All with lower numbers are done,
    uint64_t rows = 0;      // and so many rows of this one,
    uint64_t requests = 0;  // in so many requests.
  };

  // `store` may be empty. A server that is new to the store starts at `next_segment`.
  Bookmark(const std::string& store, const std::string& url, uint64_t next_segment);

  const Position& get() const { return position_; }
  void Set(Position position);
  // Whether the file has the position, as on a full disk it may not. It tries once more.
  bool IsSaved();

 private:
  bool HasOwnFile() const;
  bool Open();

  std::string path_;  // Empty without a store.
  bool is_saved_ = true;
  FileDescriptor file_;
  Position position_;
};

}  // namespace cairn
