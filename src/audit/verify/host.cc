#include "audit/verify/host.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

namespace cairn::verify::host {

bool MoveRegisterSet(bool write, pid_t thread, int set, void* data, size_t size) {
  iovec buffer{data, size};
  return ptrace(write ? PTRACE_SETREGSET : PTRACE_GETREGSET, thread, intptr_t{set}, &buffer) == 0 &&
         buffer.iov_len == size;
}

}  // namespace cairn::verify::host
