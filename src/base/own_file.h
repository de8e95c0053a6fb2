#pragma once

#include <string>

namespace cairn {

// A path of the file that holds this code. The tarball's program is started by its own loader,
// which is then what /proc/self/exe names.
std::string OwnFilePath();

}  // namespace cairn
