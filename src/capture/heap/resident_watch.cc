#include "capture/heap/resident_watch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <sstream>

#include "capture/running_tasks.h"
#include "profile/heap.h"

namespace cairn {
namespace {

class ResidentWatch : public Tracer {
 public:
  explicit ResidentWatch(Ingest& ingest)
      : ingest_(ingest),
        kind_(ingest.builder().AddKind(
            {std::string(kResidentEvent),
             {{"resident", FieldType::kBytes}, {"anonymous", FieldType::kBytes}}})) {}

  void Start() override { next_ = ProcShowsOwnNamespace() ? 0 : kEndOfTime; }

  void Poll() override {
    const Nanoseconds now = Now();
    if (now < next_) return;
    std::map<uint32_t, Reading> earlier = std::exchange(readings_, {});
    for (const Process* process : ingest_.ListProcesses()) {
      const uint32_t pid = process->pid;
      int64_t pages = 0;
      int64_t resident = 0;
      int64_t shared = 0;
      std::istringstream(ReadFile(fmt::format("/proc/{}/statm", pid)).value_or("")) >> pages >>
          resident >> shared;
      if (resident == 0) continue;
      const Reading& reading =
          readings_[pid] = {ingest_.ThreadOf({pid, pid}),
                            {resident * getpagesize(), (resident - shared) * getpagesize()}};
      const auto last = earlier.extract(pid);
      if (!last || last.mapped().bytes != reading.bytes) Add(reading, now);
    }
    for (const auto& [pid, last] : earlier) Add({last.thread}, now);
    // With many processes, this takes at most a hundredth of the time.
    next_ = now + std::max(20 * kMillisecond, std::min(100 * (Now() - now), kSecond));
  }

 private:
  struct Reading {
    ThreadKey thread;
    std::array<int64_t, 2> bytes{};
  };

  void Add(const Reading& reading, Nanoseconds time) {
    AddKeyedEvent(ingest_.builder(), kind_, {ingest_.SinceStart(time), reading.thread},
                  reading.bytes);
  }

  Ingest& ingest_;
  KindId kind_;
  Nanoseconds next_ = kEndOfTime;
  std::map<uint32_t, Reading> readings_;
};

}  // namespace

std::unique_ptr<Tracer> WatchResidentSizes(Ingest& ingest) {
  return std::make_unique<ResidentWatch>(ingest);
}

}  // namespace cairn
