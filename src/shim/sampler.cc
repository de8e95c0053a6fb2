#include "shim/sampler.h"

#include <utility>

#include "shim/process.h"
#include "shim/sampled_blocks.h"
#include "shim/shortcuts.h"

namespace cairn::heap {

void Sampler::BeginCall() {
  picker_.TakeBack(std::exchange(t_unsampled.bytes, 0));
  if (image_ != 0 && image_ == g_image->id.load(std::memory_order_relaxed)) return;
  constexpr uint64_t kSeedStep = 0xd1342543de82ef95;
  image_ = StartImage();
  picker_.Start(g_session->sample_interval, g_session->last_seed += kSeedStep,
                {g_session->sampled_count, g_session->sampled_bytes});
}

void Sampler::EndCall() {
  // By then an allocator that calls itself has most likely been seen to.
  constexpr uint32_t kCallsBeforeShortcuts = 1000;
  if (calls_ < kCallsBeforeShortcuts) {
    ++calls_;
    return;
  }
  OpenShortcuts();
  t_unsampled.bytes += picker_.Lend();
  t_unsampled.surcharge = picker_.surcharge();
}

uint64_t Sampler::WeighAllocation(const Change& change) {
  // A call inside operator new may have ended, and borrowed bytes again.
  picker_.TakeBack(std::exchange(t_unsampled.bytes, 0));
  const uint64_t count = change.address != 0 ? picker_.Weigh(change.bytes) : 0;
  if (count == 0) return 0;
  AddSampled(change.address);
  picker_.NoteTotals(
      {g_session->sampled_count += count, g_session->sampled_bytes += count * change.bytes});
  return count;
}

uint64_t Sampler::Weigh(Change& change) {
  switch (change.operation) {
    case Operation::kAllocate: return WeighAllocation(change);
    case Operation::kRelease: return RemoveSampled(change.address) ? 1 : 0;
    case Operation::kWithdrawBlock:
      withdrawn_ = RemoveSampled(change.address) ? change.address : 0;
      return withdrawn_ != 0 ? 1 : 0;
    case Operation::kRestore:
      if (withdrawn_ != 0) AddSampled(std::exchange(withdrawn_, 0));
      return 1;
    case Operation::kReallocate: {
      const bool releases = std::exchange(withdrawn_, 0) != 0;
      if (const uint64_t count = WeighAllocation(change); count > 0) return count;
      change.address = 0;
      return releases ? 1 : 0;
    }
    default: return 1;
  }
}

}  // namespace cairn::heap
