#include "machine/walks/hot_code_auditor.h"

namespace cairn {
namespace {

constexpr size_t kMostWantedAudits = 256;
// Audits may take a fiftieth of the recording's time, and may use a second's share in advance.
constexpr int kTimeForEachAudited = 50;
constexpr Nanoseconds kLentTime = kSecond;

}  // namespace

bool HotCodeAuditor::HasTime(Nanoseconds time) const { return paid_until_ <= time + kLentTime; }

bool HotCodeAuditor::Request(Binary& binary, ModuleAddress address, Nanoseconds time) {
  {
    const std::lock_guard lock(mutex_);
    if (wanted_.size() == kMostWantedAudits || !HasTime(time)) return false;
    wanted_.push_back({binary.weak_from_this(), address});
  }
  if (worker_.runs_inline()) Advance(time);
  return true;
}

void HotCodeAuditor::Advance(Nanoseconds time) {
  if (const std::lock_guard lock(mutex_); wanted_.empty() || !HasTime(time)) return;
  if (worker_.CountUnfinished() == 0) worker_.Post([this, time] { AuditWhileAllowed(time); });
}

void HotCodeAuditor::AuditWhileAllowed(Nanoseconds time) {
  for (std::unique_lock lock(mutex_); !wanted_.empty() && HasTime(time);) {
    const Wanted next = std::move(wanted_.front());
    wanted_.pop_front();
    lock.unlock();
    const Nanoseconds before = Now(CLOCK_THREAD_CPUTIME_ID);
    if (const std::shared_ptr<Binary> binary = next.binary.lock()) {
      const std::unique_lock code_lock = binary->LockCode();
      if (ModuleRules* rules = binary->Rules()) publisher_.Audit(*rules, next.address);
    }
    const Nanoseconds spent = Now(CLOCK_THREAD_CPUTIME_ID) - before;
    lock.lock();
    paid_until_ = std::max(paid_until_, time) + spent * kTimeForEachAudited;
  }
}

void HotCodeAuditor::DropRequests() {
  const std::lock_guard lock(mutex_);
  wanted_.clear();
}

}  // namespace cairn
