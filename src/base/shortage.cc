#include "base/shortage.h"

#include <atomic>
#include <cerrno>

namespace cairn {
namespace {

std::atomic<int> shortage = 0;

}  // namespace

bool IsShortage(int error_number) {
  return error_number == EMFILE || error_number == ENFILE || error_number == ENOMEM;
}

void NoteShortage(int error_number) {
  if (IsShortage(error_number)) shortage = error_number;
}

std::string_view DescribeShortage() {
  switch (shortage) {
    case 0: return "";
    case ENOMEM:
      return "memory ran out, so files that seem to be missing may not be; see `ulimit -v`";
    default:
      return "file descriptors ran out, so files that seem to be missing may not be; raise "
             "`ulimit -n`";
  }
}

}  // namespace cairn
