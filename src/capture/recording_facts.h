#pragma once

#include "capture/recorder.h"
#include "profile/builder.h"

namespace cairn {

// Notes the command, and the machine that it runs on.
void NoteCommandAndHost(const RecordOptions& options, ProfileBuilder& builder);
// Notes the date of event time zero. `start` is that moment on CLOCK_MONOTONIC.
void NoteStartDate(Nanoseconds start, ProfileBuilder& builder);

}  // namespace cairn
