#pragma once

#include "shim/protocol.h"

namespace cairn::heap {

// Tells the recorder of something that the shim cannot see. It makes no system call. With no
// subject, or an empty one, that is the program.
void NoteGap(Gaps& gaps, Gap gap, const char* subject = nullptr);
// The same, if this process has joined the session.
void NoteGap(Gap gap, const char* subject = nullptr);

}  // namespace cairn::heap
