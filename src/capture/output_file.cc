#include "capture/output_file.h"

#include <sys/stat.h>

#include "base/error.h"
#include "profile/file/recording_file.h"

namespace cairn {

OutputFile::OutputFile(const std::string& path) try
    : path_(path), file_(path, S_IRUSR | S_IWUSR, StagedFile::Earlier::kKeepAsOld) {
  MarkAsBeingWritten(file_.ForWriting());
} catch (const Error& error) {
  Fail("{}; choose another path with -o", error.what());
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
