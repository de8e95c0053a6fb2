#pragma once

#include "profile/profile.h"

namespace cairn {

// Source files often share a name, such as views.py. This gives each of those as many of its
// folders as set it apart, so that their functions are not taken for one.
void NameSourceFilesApart(Profile& profile);

}  // namespace cairn
