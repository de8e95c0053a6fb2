#pragma once

#include <deque>

#include "machine/binaries/binary.h"
#include "machine/walks/rule_publisher.h"
#include "machine/workers.h"

namespace cairn {

// Audits the functions that samples keep landing in, since wrong unwind info can lead to a return
// address that passes every check. Audits get a fixed share of the recording's time. The replay
// thread asks for them, and a worker does them.
class HotCodeAuditor {
 public:
  HotCodeAuditor(RulePublisher& publisher, bool on_worker)
      : publisher_(publisher), worker_(on_worker ? 1 : 0) {}
  ~HotCodeAuditor() { DropRequests(); }

  // Returns false if too many wait, or their share of time is used up. Ask again later.
  bool Request(Binary& binary, ModuleAddress address, Nanoseconds time);
  // Starts on the requests, as far as the time allows.
  void Advance(Nanoseconds time);
  void DropRequests();

 private:
  struct Wanted {
    std::weak_ptr<Binary> binary;
    ModuleAddress address;
  };

  bool HasTime(Nanoseconds time) const;
  void AuditWhileAllowed(Nanoseconds time);

  RulePublisher& publisher_;
  std::mutex mutex_;
  std::deque<Wanted> wanted_;
  Nanoseconds paid_until_ = 0;
  Workers worker_;
};

}  // namespace cairn
