#include "capture/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "profile/file/recording_file.h"

namespace cairn {

OutputFile::OutputFile(const std::string& path) try
    : path_(path), file_(path, S_IRUSR | S_IWUSR, StagedFile::Earlier::kKeepAsOld) {
  MarkAsBeingWritten(file_.ForWriting());
} catch (const Error& error) {
  Fail("{}; choose another path with -o", error.what());
}

bool OutputFile::IsStandardOutput() {
  struct stat own{};
  struct stat standard{};
  return fstat(file_.ForWriting().get(), &own) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
         own.st_dev == standard.st_dev && own.st_ino == standard.st_ino && !S_ISCHR(own.st_mode);
}

void OutputFile::Write(Bytes bytes) {
  try {
    WriteAll(file_.ForWriting(), bytes);
  } catch (const Error& error) {
    Fail("cannot write {}: {}; free some space, or choose another path with -o", path_,
         error.what());
  }
  size_ += bytes.size();
}

}  // namespace cairn
