#include "capture/cpu_watch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "capture/perf_event.h"

namespace cairn {

CpuWatch::CpuWatch()
    : online_file_(open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC)),
      online_(ReadOnline()),
      cpus_(ListCpus()) {}

std::string CpuWatch::ReadOnline() const {
  std::array<char, 4096> text;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t size = pread(online_file_.get(), text.data(), text.size(), 0);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// The kernel removes this folder when the CPU goes offline, and the next one has another inode.
std::map<int, uint64_t> CpuWatch::ListCpus() {
  std::map<int, uint64_t> cpus;
  for (const int cpu : OnlineCpus()) {
    struct stat status{};
    stat(fmt::format("/sys/devices/system/cpu/cpu{}/topology", cpu).c_str(), &status);
    cpus[cpu] = status.st_ino;
  }
  return cpus;
}

std::optional<CpuWatch::Arrivals> CpuWatch::TakeArrivals(bool thorough) {
  // Only the list tells of a CPU that went and came back between two readings.
  const Nanoseconds interval = thorough ? 0 : std::max<size_t>(100, 2 * count()) * kMillisecond;
  const Nanoseconds now = Now();
  const std::string before = std::exchange(online_, ReadOnline());
  Arrivals arrivals{.since = std::exchange(read_at_, now)};
  if (before == online_ && now < listed_at_ + interval) return std::nullopt;
  const std::map<int, uint64_t> known = std::exchange(cpus_, ListCpus());
  for (const auto& [cpu, serial] : cpus_) {
    const auto found = known.find(cpu);
    if (found != known.end() && found->second == serial) continue;
    arrivals.cpus.push_back(cpu);
    if (found != known.end()) arrivals.since = listed_at_;
  }
  listed_at_ = now;
  return arrivals.cpus.empty() ? std::nullopt : std::optional(std::move(arrivals));
}

}  // namespace cairn
