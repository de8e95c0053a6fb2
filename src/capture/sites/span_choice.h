#pragma once

#include "capture/recorder.h"

namespace cairn {

// Has the recording take in what cairn/span.h gives, if its program uses that and probes can be
// had. If spans were asked for, it looks in the program's libraries too.
void ChooseSpans(RecordOptions& options);

}  // namespace cairn
