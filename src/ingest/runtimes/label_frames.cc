#include "ingest/runtimes/label_frames.h"

#include <algorithm>

namespace cairn {
namespace {

constexpr size_t kMaxTextBytes = 1024;

// Outermost first. A compiler lays out one frame's labels as it likes; their links give the order.
void Order(std::vector<FoundLabel>& labels) {
  std::ranges::reverse(labels);
  constexpr ptrdiff_t kMaxInFrame = 64;
  for (auto label = labels.begin(); label != labels.end(); ++label) {
    const auto end = std::find_if(label, label + std::min(kMaxInFrame, labels.end() - label),
                                  [&](const auto& other) { return other.depth != label->depth; });
    for (auto turns = end - label; turns > 1; --turns) {
      const auto previous =
          std::ranges::find(label + 1, end, label->previous, &FoundLabel::address);
      if (previous == end) break;
      std::iter_swap(label, previous);
    }
  }
}

}  // namespace

// The text is read from the binary, so nothing of the process's memory enters a recording.
std::optional<FrameId> LabelFrames::FrameOf(ProcessAddress text, const CodeSnapshot& code) {
  for (const BinaryMapping& mapping : code.mappings()) {
    Binary& binary = *mapping.module;
    if (!binary.runtimes().has_labels) continue;
    const std::pair key(binary.serial(), mapping.ToModule(text));
    if (const auto found = ids_.find(key); found != ids_.end()) return found->second;
    const std::string_view rest =
        AsText(binary.image()->BytesAt(key.second)).substr(0, kMaxTextBytes);
    const std::string_view name = rest.substr(0, rest.find('\0'));
    if (name.empty()) continue;
    const FunctionId function = builder_.AddFunction(name, frames_.ModuleOf(binary));
    return ids_[key] = builder_.AddNamedFrame({function}, Frame::kLabel);
  }
  return std::nullopt;
}

StackId LabelFrames::Insert(std::vector<FoundLabel> labels, const CodeSnapshot& code,
                            const RecentStack& recent, size_t user_depth) {
  Order(labels);
  const std::vector<RecentStack::Level>& levels = recent.levels;
  StackId stack = EmptyStack(recent.end);
  size_t done = 0;
  const auto push_frames = [&](size_t until) {
    for (; done < until; ++done) {
      const bool unchanged = stack == (done > 0 ? levels[done - 1].stack : EmptyStack(recent.end));
      stack = unchanged ? levels[done].stack : builder_.Push(stack, levels[done].id);
    }
  };
  for (const FoundLabel& label : labels) {
    const std::optional<FrameId> frame = FrameOf(label.text, code);
    if (!frame) continue;
    // Where the last frame of a broken walk ends is not known, so its labels go outside it.
    push_frames(user_depth > 0 && label.depth < user_depth - 1 ? user_depth - label.depth : 0);
    stack = builder_.Push(stack, *frame);
  }
  push_frames(levels.size());
  return stack;
}

}  // namespace cairn
