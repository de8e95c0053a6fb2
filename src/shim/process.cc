#include "shim/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "shim/system.h"

namespace cairn::heap {
namespace {

std::atomic<uint8_t*> g_segments[kSegments];

uint32_t NextGeneration() { return g_session->last_generation.fetch_add(1) + 1; }

// A shared mapping can be duplicated and lengthened, so this needs no descriptor.
uint8_t* MapNextSegment(uint8_t* previous) {
  auto* mapping = static_cast<uint8_t*>(
      MappingOf(SystemCall(SYS_mremap, previous + kSegmentBytes - kLargestPageSize, 0,
                           kLargestPageSize + kSegmentBytes, MREMAP_MAYMOVE)));
  return mapping != nullptr ? mapping + kLargestPageSize : nullptr;
}

uint32_t NextNumber(const char*& text) {
  while (*text != 0 && (*text < '0' || *text > '9')) ++text;
  uint32_t number = 0;
  while (*text >= '0' && *text <= '9') number = number * 10 + (*text++ - '0');
  return number;
}

void KeepCommandLine() {
  const long file = SystemCall(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const long size = SystemCall(SYS_read, file, g_command_line.bytes, sizeof g_command_line.bytes);
  g_command_line.size = size > 0 ? size : 0;
  SystemCall(SYS_close, file);
}

}  // namespace

ShimSettings g_settings = {CAIRN_SHIM_SETTINGS_MARK};
CommandLine g_command_line;
Session* g_session;
Image* g_image;

void JoinSession() {
  const long file = SystemCall(SYS_openat, AT_FDCWD, g_settings.session_path, O_RDWR | O_CLOEXEC);
  if (file < 0) return;
  void* shared = MappingOf(
      SystemCall(SYS_mmap, 0, kSegmentBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  SystemCall(SYS_close, file);
  void* image = MapZeros(kPageSize);
  if (shared == nullptr || image == nullptr ||
      SystemCall(SYS_madvise, image, kPageSize, MADV_WIPEONFORK) != 0) {
    return;
  }
  SystemCall(SYS_madvise, shared, kSegmentBytes, MADV_DONTDUMP);
  if (static_cast<Session*>(shared)->wants_command_lines != 0) KeepCommandLine();
  g_segments[0] = static_cast<uint8_t*>(shared);
  g_image = static_cast<Image*>(image);
  g_session = static_cast<Session*>(shared);
}

uint32_t StartImage() {
  uint32_t id = g_image->id;
  if (id != 0) return id;
  const uint32_t generation = NextGeneration();
  g_image->generation = generation;
  g_image->own_pid = SystemCall(SYS_getpid);
  return g_image->id.compare_exchange_strong(id, generation) ? generation : id;
}

void RaiseGeneration() { g_image->generation = NextGeneration(); }

uint8_t* SharedBytesAt(size_t offset) {
  for (size_t index = 1; index <= offset / kSegmentBytes; ++index) {
    if (g_segments[index] != nullptr) continue;
    uint8_t* segment = MapNextSegment(g_segments[index - 1]);
    if (segment == nullptr) return nullptr;
    if (uint8_t* none = nullptr; !g_segments[index].compare_exchange_strong(none, segment)) {
      SystemCall(SYS_munmap, segment - kLargestPageSize, kLargestPageSize + kSegmentBytes);
    }
  }
  return g_segments[offset / kSegmentBytes] + offset % kSegmentBytes;
}

ThreadInfo DescribeThread() {
  ThreadInfo info{static_cast<uint32_t>(SystemCall(SYS_getpid)),
                  static_cast<uint32_t>(SystemCall(SYS_gettid)), g_image->id};
  SystemCall(SYS_prctl, PR_GET_NAME, info.name);
  if (SystemCall(SYS_getpriority, PRIO_PROCESS, g_session->recorder & FUTEX_TID_MASK) != -ESRCH) {
    return info;
  }
  // This is a new PID namespace. Until it mounts a /proc of its own, that has the outer numbers.
  char link[32] = {};
  if (SystemCall(SYS_faccessat, AT_FDCWD, g_settings.session_path, F_OK) != -ENOENT) {
    SystemCall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof link - 1);
  }
  const char* text = link;
  info.pid = NextNumber(text);
  info.tid = NextNumber(text);
  return info;
}

}  // namespace cairn::heap
