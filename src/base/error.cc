#include "base/error.h"

#include <system_error>

#include "base/shortage.h"

namespace cairn {

std::string ErrnoText(int error_number) {
  NoteShortage(error_number);
  return std::generic_category().message(error_number);
}

}  // namespace cairn
