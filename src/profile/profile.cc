#include "profile/profile.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>

#include "profile/facts.h"

namespace cairn {

std::span<const Line> Profile::LinesOf(FrameId frame) const {
  if (frame >= frame_lines.size()) return {};
  return std::span(lines).subspan(frame_lines[frame].first, frame_lines[frame].count);
}

std::string Profile::NameOf(FunctionId function) const {
  const auto& [name, module, start] = functions[function];
  if (!strings[name].empty()) return strings[name];
  return fmt::format("{}+{:#x}", modules[module].identity.FileName(), start.value);
}

std::vector<FrameId> Profile::FramesOf(StackId stack) const {
  std::vector<FrameId> found;
  for (; stack >= kFirstStack; stack = stacks[stack].caller) found.push_back(stacks[stack].frame);
  std::ranges::reverse(found);
  return found;
}

std::vector<StackEnd> Profile::StackEnds() const {
  std::vector<StackEnd> ends(stacks.size());
  for (StackId id = 0; id < stacks.size(); ++id) {
    if (id >= kFirstStack) {
      ends[id] = ends[stacks[id].caller];
    } else {
      ends[id] = id < kStackEndTexts.size() ? static_cast<StackEnd>(id) : StackEnd::kCutElsewhere;
    }
  }
  return ends;
}

const EventSet* Profile::FindEvents(std::string_view name) const {
  const auto found = std::ranges::find_if(events, [&](const EventSet& set) {
    return absl::EqualsIgnoreCase(set.kind.name, {name.data(), name.size()});
  });
  return found != events.end() ? &*found : nullptr;
}

uint64_t Profile::LostOf(KindId kind) const {
  uint64_t lost = 0;
  for (const Loss& loss : losses) lost += loss.kind == kind ? loss.count : 0;
  return lost;
}

Nanoseconds Profile::Duration() const {
  Nanoseconds end = facts::Number(*this, facts::kDuration).value_or(0);
  for (const EventSet& set : events) end = std::max(end, set.last_time());
  return end;
}

}  // namespace cairn
