#pragma once

#include "capture/bpf/protocol.h"

namespace cairn {

// Where this kernel keeps its preempt count, and what the bits mean, as its BTF tells.
cairn_preempt_count DescribePreemptCount();

}  // namespace cairn
