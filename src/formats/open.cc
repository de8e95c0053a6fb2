#include "formats/open.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/mapped_file.h"
#include "ingest/naming.h"
#include "profile/reader.h"

namespace cairn {
namespace {

MappedFile ReadInput(const std::string& path) {
  const FileDescriptor file(path == "-" ? dup(STDIN_FILENO)
                                        : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file && errno == ENOENT) Fail("no such file; make one with `cairn record -- COMMAND`");
  if (!file || fstat(file.get(), &status) != 0) Fail("{}", ErrnoText(errno));
  if (S_ISREG(status.st_mode)) return MappedFile::Private(file);
  if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) Fail("it is not a file or a pipe");
  const std::optional<std::string> text = ReadToEnd(file);
  if (!text) Fail("{}", ErrnoText(errno));
  return MappedFile::CopyOf(AsBytes(*text));
}

}  // namespace

Profile OpenProfile(const std::string& path, const SearchPaths& paths) {
  try {
    const MappedFile file = ReadInput(path);
    if (!file) Fail("the file is empty");
    return WithNames(ReadCairnFile(file.bytes()), paths);
  } catch (const Error& error) {
    Fail("cannot read {}: {}", path, error.what());
  }
}

}  // namespace cairn
