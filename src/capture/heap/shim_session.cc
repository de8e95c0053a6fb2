#include "capture/heap/shim_session.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <random>

#include "base/error.h"
#include "base/task_status.h"
#include "shim/system.h"

// NOLINTBEGIN(readability-identifier-naming): shim/image.s has these names.
extern "C" const char cairn_shim_image_start[];
extern "C" const char cairn_shim_image_end[];
// NOLINTEND(readability-identifier-naming)

namespace cairn {
namespace {

// The kernel capture counts its generations from zero, and Ingest tells tables apart by them.
constexpr uint32_t kFirstGeneration = 1U << 31;
// The bell's values. A shim sets it to kRung.
enum : uint32_t { kQuiet, kRung };
// Seccomp may forbid a thread to wake the recorder, which must then look for itself.
constexpr timespec kLongestPause = {0, 50'000'000};
constexpr timespec kPollingPause = {0, 200'000};

// Before Linux 5.9, /proc says only whether there are any.
uint32_t OwnSeccompFilters() {
  if (prctl(PR_GET_SECCOMP) == 0) return 0;
  return TaskStatusNumber(kOwnProcess, "Seccomp_filters").value_or(1);
}

void WriteImage(const ShimFile& image, const FileDescriptor& session) {
  struct stat status{};
  if (fstat(session.get(), &status) != 0) FailWithErrno("cannot make the memory for --heap");
  heap::ShimSettings settings = {.mark = CAIRN_SHIM_SETTINGS_MARK,
                                 .session_device = status.st_dev,
                                 .session_inode = status.st_ino,
                                 .session_owner = status.st_uid,
                                 .recorder_filters = OwnSeccompFilters()};
  image.path().copy(settings.shim_path, sizeof settings.shim_path - 1);
  PathForOthers(session).copy(settings.session_path, sizeof settings.session_path - 1);
  std::string bytes(cairn_shim_image_start, cairn_shim_image_end);
  bytes.replace(bytes.find(settings.mark), sizeof settings,
                reinterpret_cast<const char*>(&settings), sizeof settings);
  WriteAll(image.file(), AsBytes(bytes));
}

// The file is sparse, but counts in full against these limits. A smaller one takes fewer threads.
size_t ChooseSessionBytes() {
  constexpr size_t kLeast = heap::LargeRingOffset(heap::kLargeRings - 1) / heap::kSegmentBytes + 1;
  rlimit addresses{};
  rlimit file_size{};
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_FSIZE, &file_size);
  const size_t segments = std::min(
      std::clamp<size_t>(addresses.rlim_cur / 4 / heap::kSegmentBytes, kLeast, heap::kSegments),
      file_size.rlim_cur / heap::kSegmentBytes);
  if (segments < kLeast) {
    Fail("--heap needs a file of {} MB in memory; raise `ulimit -f`",
         kLeast * heap::kSegmentBytes >> 20);
  }
  return segments * heap::kSegmentBytes;
}

bool KernelTrustsCycleCounter() {
  return ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource") ==
         fmt::format("{}\n", heap::kCycleCounterClockSource);
}

}  // namespace

ShimSession::ShimSession(size_t max_depth, bool command_lines, uint32_t sample_interval)
    : file_(CreateInMemory("cairn-heap")), rung_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  const size_t bytes = ChooseSessionBytes();
  if (ftruncate(file_.get(), static_cast<off_t>(bytes)) == 0)
    memory_ = MappedFile::Shared(file_.get(), bytes);
  if (!memory_ || !rung_)
    FailWithErrno("cannot reserve {} MB of addresses for --heap; see `ulimit -v`", bytes >> 20);
  fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  madvise(memory_.data(), bytes, MADV_DONTDUMP);
  while (heap::SmallRingOffset(lanes_ - 1) >= bytes) shared().lane_taken[--lanes_] = 1;
  WriteImage(image_, file_);
  shared().max_depth = max_depth;
  shared().wants_command_lines = command_lines ? 1 : 0;
  shared().uses_cycle_counter = KernelTrustsCycleCounter() ? 1 : 0;
  shared().sample_interval = sample_interval;
  shared().last_seed = std::random_device()();
  shared().last_generation = kFirstGeneration;
}

std::string ShimSession::Preload() const {
  const char* others = getenv("LD_PRELOAD");
  return image_.path() + (others != nullptr && *others != 0 ? fmt::format(":{}", others) : "");
}

void ShimSession::Open() {
  listener_ = std::thread([this] { Listen(); });
  while (shared().recorder == 0) heap::WaitWhile(shared().recorder, 0, nullptr);
}

void ShimSession::Close() {
  if (!listener_.joinable()) return;
  closing_ = true;
  shared().bell = kRung;
  heap::SystemCall(SYS_futex, &shared().bell, FUTEX_WAKE, 1);
  listener_.join();
}

void ShimSession::RingBell() { eventfd_write(rung_.get(), 1); }

void ShimSession::AnswerBell() {
  eventfd_t ignored = 0;
  eventfd_read(rung_.get(), &ignored);
}

void ShimSession::Listen() {
  sigset_t all{};
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  // A robust mutex would keep its links where the traced programs could write to them.
  heap::Session& session = shared();
  owned_.list.next = &owned_entry_;
  owned_entry_.next = &owned_.list;
  owned_.futex_offset =
      reinterpret_cast<intptr_t>(&session.recorder) - reinterpret_cast<intptr_t>(&owned_entry_);
  heap::SystemCall(SYS_set_robust_list, &owned_, sizeof owned_);
  heap::SetAndWake(session.recorder, gettid());
  for (;;) {
    const bool rung = session.bell.exchange(kQuiet) != kQuiet;
    if (closing_) break;
    if (rung) RingBell();
    heap::WaitWhile(session.bell, kQuiet,
                    session.is_bell_mute != 0 ? &kPollingPause : &kLongestPause);
  }
  session.recorder = 0;
}

}  // namespace cairn
