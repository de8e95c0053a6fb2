#include "analysis/health/frame_pointer_gap.h"

#include "analysis/query/cells.h"
#include "profile/facts.h"
#include "unwind/architecture.h"

namespace cairn {

std::optional<FramePointerGap> MeasureFramePointerGap(const Profile& profile,
                                                      const Selection& selection) {
  const EventSet* samples = profile.FindEvents(kProfileEvent);
  if (samples == nullptr) return std::nullopt;
  std::vector<uint64_t> counts;
  AddStackWeights(View(profile, selection).Counting(*samples), counts);

  const bool on_arm = facts::Text(profile, facts::kMachine) == "aarch64";
  FramePointerGap gap{
      .prologue_bytes = ArchitectureOf(on_arm ? Machine::kArm64 : Machine::kAmd64)->prologue_bytes};
  std::vector<bool> any_wrong(counts.size());
  for (StackId id = kFirstStack; id < counts.size(); ++id) {
    const auto [caller, frame_id] = profile.stacks[id];
    const Frame& frame = profile.frames[frame_id];
    const bool by_rule =
        frame.source != FrameSource::kNone && frame.source != FrameSource::kFramePointer;
    const bool wrong = by_rule && caller >= kFirstStack && !frame.Has(Frame::kFrameRecord);
    any_wrong[id] = wrong || any_wrong[caller];
    if (!by_rule || counts[id] == 0) continue;
    gap.samples += counts[id];
    gap.innermost_wrong += wrong ? counts[id] : 0;
    gap.any_wrong += any_wrong[id] ? counts[id] : 0;
    const std::span<const Line> lines = profile.LinesOf(frame_id);
    if (lines.empty()) continue;
    // Where neither a name nor the binary was at hand, each address is a function of its own.
    const Function& function = profile.functions[lines[0].function];
    const bool is_unknown = function.name == 0 && function.start == frame.address;
    if (!is_unknown && frame.address - function.start < gap.prologue_bytes) {
      gap.in_first_bytes += counts[id];
    }
  }
  return gap.samples > 0 ? std::optional(gap) : std::nullopt;
}

}  // namespace cairn
