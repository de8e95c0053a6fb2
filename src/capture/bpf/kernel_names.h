// Names one address of the kernel. The recorder runs this program itself; it is attached to
// nothing.
#pragma once

#include "capture/bpf/common.h"

SEC("syscall")
int name_address(struct cairn_name_request* request) {
  char text[sizeof request->text] __attribute__((aligned(8))) = {};
  BPF_SNPRINTF(text, sizeof text, "%pS", request->address);
  __builtin_memcpy(request->text, text, sizeof text);
  return 0;
}
