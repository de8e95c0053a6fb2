#pragma once

#include "base/byte_reader.h"
#include "profile/profile.h"

namespace cairn {

bool IsCairnFile(Bytes bytes);

// Reads a .cairn file. One that is cut short or damaged gives all that precedes the damage, with a
// warning; its frames may lack names. Throws an Error if the bytes cannot be read at all.
Profile ReadCairnFile(Bytes bytes);

}  // namespace cairn
