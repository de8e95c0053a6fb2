#pragma once

#include <absl/functional/function_ref.h>

#include <functional>

#include "profile/builder.h"
#include "profile/chunk.h"

namespace cairn {

// Writes a .cairn file bit by bit. After each call, all that was written can be read.
class ProfileWriter {
 public:
  explicit ProfileWriter(std::function<void(Bytes)> write);

  // Writes what is new in the builder, and takes the events and stacks out of it.
  void Drain(ProfileBuilder& builder);
  // Drains it once more, and adds the names and the mark of a complete file.
  void Finish(ProfileBuilder& builder);

 private:
  using RowWriter = absl::FunctionRef<void(size_t first, size_t end, ByteWriter&)>;

  // Writes the rows from `first` to `end`, in as many chunks as it takes, and returns `end`.
  size_t WriteRows(ChunkKind kind, size_t first, size_t end, RowWriter write, uint32_t table = 0);
  void WriteTables(const Profile& profile);
  void WriteFacts(const Profile& profile);
  void WriteStacks(ProfileBuilder& builder);
  void WriteTasks(ProfileBuilder& builder);
  void WriteEvents(Profile& profile);
  void WriteNames(const Profile& profile);
  void Flush();

  std::function<void(Bytes)> write_;
  ByteWriter pending_;
  size_t strings_ = 1;
  size_t modules_ = 0;
  size_t frames_ = 0;
  size_t kinds_ = 0;
  std::map<std::string, std::string, std::less<>> facts_;
};

}  // namespace cairn
