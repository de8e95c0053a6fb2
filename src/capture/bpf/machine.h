// The registers and system calls of the processor that the programs are built for.
#pragma once

#ifdef __TARGET_ARCH_aarch64
#include "capture/bpf/aarch64/machine.h"
#else
#include "capture/bpf/x86_64/machine.h"
#endif
