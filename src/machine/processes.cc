#include "machine/processes.h"

namespace cairn {

ModuleIdentity MapRecord::Identity() const {
  constexpr std::string_view kDeletedMark = " (deleted)";
  return {path == kVdsoPath ? ModuleKind::kVdso : ModuleKind::kFile,
          path.substr(0, path.size() - (path.ends_with(kDeletedMark) ? kDeletedMark.size() : 0)),
          build_id};
}

}  // namespace cairn
