#include "shim/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "shim/filters.h"
#include "shim/gaps.h"
#include "shim/habits.h"
#include "shim/originals.h"
#include "shim/system.h"

namespace cairn::heap {
namespace {

std::atomic<uint8_t*> g_segments[kSegments];
// As far as is known, the recorder has the same numbers for this process's threads.
bool g_shares_numbers;
// Every thread inherits it, until the program names one.
char g_first_name[sizeof ThreadInfo::name];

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

// Returns how many bytes it read.
size_t ReadInto(char* bytes, size_t most, const char* path) {
  const long file = SystemCall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const long size = SystemCall(SYS_read, file, bytes, most);
  SystemCall(SYS_close, file);
  return std::max(size, 0L);
}

// What follows the key on its line, or else nothing.
const char* ValueOf(const char* status, const char* key) {
  const size_t length = std::strlen(key);
  while (*status != 0 && std::strncmp(status, key, length) != 0) ++status;
  return *status != 0 ? status + length : status;
}

// Returns the number of seccomp filters that the process has, and the recorder has not.
uint32_t ReadStatus() {
  char status[8192];
  status[ReadInto(status, sizeof status - 1, "/proc/self/status")] = 0;
  const char* pids = ValueOf(status, "\nNSpid:");
  g_shares_numbers = NextNumber(pids) != 0 && *pids == '\n';
  const char* mode = ValueOf(status, "\nSeccomp:");
  const char* count = ValueOf(status, "\nSeccomp_filters:");  // From Linux 5.9.
  const uint32_t filters = NextNumber(mode) != 0 ? std::max(NextNumber(count), 1U) : 0;
  return filters - std::min(filters, g_settings.recorder_filters);
}

constexpr int kLookFlags = O_PATH | O_CLOEXEC;
constexpr int kOpenFlags = O_RDWR | O_CLOEXEC;

// The file is opened only once it is known to be the recorder's. Negative on failure.
long OpenSession() {
  const long place = SystemCall(SYS_openat, AT_FDCWD, g_settings.session_path, kLookFlags);
  if (place < 0) return place;
  struct stat status{};
  long file = -1;
  if (SystemCall(SYS_newfstatat, place, "", &status, AT_EMPTY_PATH) == 0 &&
      status.st_dev == g_settings.session_device && status.st_ino == g_settings.session_inode &&
      status.st_uid == g_settings.session_owner) {
    char path[32] = "/proc/self/fd/";
    char* end = path + std::strlen(path);
    for (long rest = place; rest >= 10; rest /= 10) ++end;
    for (long rest = place; *end == 0; rest /= 10) *end-- = static_cast<char>('0' + rest % 10);
    file = SystemCall(SYS_openat, AT_FDCWD, path, kOpenFlags);
  }
  SystemCall(SYS_close, place);
  // A process with one free descriptor must go by the path, which was the recorder's just now.
  return file == -EMFILE ? SystemCall(SYS_openat, AT_FDCWD, g_settings.session_path, kOpenFlags)
                         : file;
}

Session* MapSession() {
  const long file = OpenSession();
  if (file < 0) return nullptr;
  const auto map = [&](size_t bytes) {
    return MappingOf(SystemCall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  };
  void* shared = map(kSegmentBytes);
  if (void* gaps = shared == nullptr ? map(sizeof(Gaps)) : nullptr)
    NoteGap(*static_cast<Gaps*>(gaps), Gap::kNoRoom);
  SystemCall(SYS_close, file);
  return static_cast<Session*>(shared);
}

// The C library keeps it, and puts it into the number of the thread's clock.
uint32_t TidFromLibrary() {
  clockid_t clock = 0;
  return g_thread_clock != nullptr && g_thread_clock(pthread_self(), &clock) == 0 ? ~(clock >> 3)
                                                                                  : 0;
}

}  // namespace

ShimSettings g_settings = {CAIRN_SHIM_SETTINGS_MARK};
CommandLine g_command_line;
Session* g_session;
Image* g_image;

void JoinSession() {
  Session* session = MapSession();
  if (session == nullptr) return;
  if (const uint32_t filters = ReadStatus(); filters > 0 && !InheritFilters(*session, filters))
    return NoteGap(session->gaps, Gap::kUnknownSeccomp);
  void* image = MapZeros(kPageSize);
  if (image == nullptr || SystemCall(SYS_madvise, image, kPageSize, MADV_WIPEONFORK) != 0)
    return NoteGap(session->gaps, HasFilters() ? Gap::kRefusedBySeccomp : Gap::kNoRoom);
  SystemCall(SYS_madvise, session, kSegmentBytes, MADV_DONTDUMP);
  if (session->wants_command_lines != 0)
    g_command_line.size = ReadInto(g_command_line.bytes, kCommandLineBytes, "/proc/self/cmdline");
  SystemCall(SYS_prctl, PR_GET_NAME, g_first_name);
  g_segments[0] = reinterpret_cast<uint8_t*>(session);
  g_image = static_cast<Image*>(image);
  g_session = session;
}

// The loader makes the other calls too.
bool MayJoinSession() {
  constexpr int kFile = 3;
  return IsPermitted(SYS_openat, AT_FDCWD, g_settings.session_path, kLookFlags) &&
         IsPermitted(SYS_openat, AT_FDCWD, g_settings.session_path, kOpenFlags) &&
         IsPermitted(SYS_newfstatat, kFile, "", "", AT_EMPTY_PATH) &&
         IsPermitted(SYS_mmap, 0, kSegmentBytes, PROT_READ | PROT_WRITE, MAP_SHARED, kFile, 0);
}

uint32_t StartImage() {
  uint32_t id = g_image->id;
  if (id != 0) return id;
  const uint32_t generation = NextGeneration();
  g_image->generation = generation;
  g_image->own_pid = std::max(SystemCall(SYS_getpid), 0L);
  const long found =
      SystemCall(SYS_getpriority, PRIO_PROCESS, g_session->recorder & FUTEX_TID_MASK);
  g_shares_numbers =
      found != kRefused ? found != -ESRCH : g_shares_numbers && g_image->own_pid != 1;
  return g_image->id.compare_exchange_strong(id, generation) ? generation : id;
}

bool IsOwnProcess() {
  const long pid = SystemCall(SYS_getpid);
  return pid == kRefused || pid == g_image->own_pid;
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
  const long tid = SystemCall(SYS_gettid);
  ThreadInfo info{g_image->own_pid, tid != kRefused ? static_cast<uint32_t>(tid) : TidFromLibrary(),
                  g_image->id};
  if (g_names_threads) {
    SystemCall(SYS_prctl, PR_GET_NAME, info.name);
  } else {
    std::memcpy(info.name, g_first_name, sizeof info.name);
  }
  if (g_shares_numbers && info.pid != 0) return info;
  // Until a new PID namespace mounts a /proc of its own, that has the outer numbers.
  char link[32] = {};
  if (const long error = SystemCall(SYS_faccessat, AT_FDCWD, g_settings.session_path, F_OK);
      error != -ENOENT && error != kRefused) {
    SystemCall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof link - 1);
  }
  const char* text = link;
  info.pid = NextNumber(text);
  info.tid = NextNumber(text);
  return info;
}

}  // namespace cairn::heap
