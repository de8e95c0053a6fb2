#pragma once

#include <sys/types.h>

#include <string>

#include "base/file_descriptor.h"

namespace cairn {

// For a file or a folder that Cairn has made. It does nothing unless Cairn runs under sudo.
void GiveToUserOfSudo(const FileDescriptor& file);

// A new file that takes its path only when it is committed, so a failure leaves the earlier one.
// A pipe or a device is written directly. Under sudo, the file belongs to the user who ran that.
//
// Root follows another user's link only to where that user could write anyway.
class StagedFile {
 public:
  enum class Earlier : uint8_t {
    // The new file gets its owner and mode. One that cannot be renamed over is written in place.
    kReplace,
    kKeepAsOld,  // It becomes PATH.old.
  };

  // Throws an Error that names the path, if it cannot be written. Nothing is changed yet.
  StagedFile(std::string path, mode_t mode, Earlier earlier);
  ~StagedFile();

  // A file that is written in place is emptied by the first call.
  const FileDescriptor& ForWriting();
  void Commit();

 private:
  void Create(mode_t mode);

  std::string path_;
  Earlier earlier_;
  FileDescriptor folder_;  // None if the file is written in place, or has been committed.
  std::string name_;
  std::string temporary_;  // Empty while the file has no name.
  FileDescriptor file_;
  bool must_empty_ = false;
};

}  // namespace cairn
