#include "ingest/labels.h"

#include <algorithm>

#define CAIRN_NO_LABELS
#include "cairn/label.h"

namespace cairn {
namespace {

constexpr size_t kMaxTextBytes = 1024;
constexpr size_t kMaxLabels = 4096;

void Search(const StackCopy& copy, const StackCopy::Piece& piece, ProcessRange range, size_t depth,
            std::vector<FoundLabel>& labels) {
  range = range.Within({piece.start, piece.start + piece.bytes.size()});
  for (ProcessAddress at = range.start + -range.start.value % CAIRN_LABEL_ALIGNMENT;
       at + sizeof(uint64_t) <= range.end && labels.size() < kMaxLabels;
       at = at + CAIRN_LABEL_ALIGNMENT) {
    uint64_t magic = 0;
    std::memcpy(&magic, &piece.bytes[at - piece.start], sizeof magic);
    if (magic != (CAIRN_LABEL_MAGIC ^ at.value)) continue;
    const auto field = [&](size_t offset) {
      return ProcessAddress(copy.ReadWord(at + offset).value_or(0));
    };
    labels.push_back(
        {depth, at, field(offsetof(cairn_label, text)), field(offsetof(cairn_label, previous))});
  }
}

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

bool HasLabels(const LoadedModule& module) {
  const auto* image = dynamic_cast<const ElfImage*>(module.image());
  return image != nullptr && image->FindSection(CAIRN_LABEL_NOTE) != nullptr;
}

std::vector<FoundLabel> FindLabels(const StackCopy& copy, const Walk& walk) {
  std::vector<FoundLabel> labels;
  const std::vector<ProcessAddress>& starts = walk.frame_starts;
  const std::vector<StackCopy::Piece>& pieces = copy.pieces();
  for (size_t depth = 0; depth < walk.frames.size(); ++depth) {
    const bool last = depth + 1 == walk.frames.size();
    if (last && !IsBroken(walk.end)) break;
    const ProcessRange frame{starts[depth], last ? ProcessAddress(UINT64_MAX) : starts[depth + 1]};
    // A signal frame can reach from an alternate stack to the thread's own.
    if (!last && !walk.frames[depth + 1].is_return) continue;
    auto piece = std::ranges::upper_bound(pieces, frame.start, {}, &StackCopy::Piece::start);
    if (piece != pieces.begin()) --piece;
    for (; piece != pieces.end() && piece->start < frame.end; ++piece) {
      Search(copy, *piece, frame, depth, labels);
    }
  }
  return labels;
}

// The text is read from the binary, so nothing of the process's memory enters a recording.
std::optional<FrameId> LabelFrames::FrameOf(ProcessAddress text, const ThreadState& thread) {
  for (const Mapping& labelled : thread.process->labelled) {
    const Mapping* now = thread.process->space.Find(labelled.range.start, thread.recent.time);
    const Image* image = modules_.Load(labelled.module).image();
    if (now == nullptr || now->module != labelled.module || image == nullptr) continue;
    const std::pair key(labelled.module, labelled.ToModule(text));
    if (const auto found = frames_.find(key); found != frames_.end()) return found->second;
    const std::string_view rest = AsText(image->BytesAt(key.second)).substr(0, kMaxTextBytes);
    const std::string_view name = rest.substr(0, rest.find('\0'));
    if (name.empty()) continue;
    return frames_[key] =
               builder_.AddNamedFrame({builder_.AddFunction(name, labelled.module)}, Frame::kLabel);
  }
  return std::nullopt;
}

StackId LabelFrames::Insert(std::vector<FoundLabel> labels, const ThreadState& thread,
                            size_t kernel_depth) {
  Order(labels);
  const std::vector<RecentStack::Level>& levels = thread.recent.levels;
  const size_t user_depth = levels.size() - kernel_depth;
  StackId stack = EmptyStack(thread.recent.end);
  size_t done = 0;
  const auto push_frames = [&](size_t until) {
    for (; done < until; ++done) {
      const bool unchanged =
          stack == (done > 0 ? levels[done - 1].stack : EmptyStack(thread.recent.end));
      stack = unchanged ? levels[done].stack : builder_.Push(stack, levels[done].frame);
    }
  };
  for (const FoundLabel& label : labels) {
    const std::optional<FrameId> frame = FrameOf(label.text, thread);
    if (!frame) continue;
    // Where the last frame of a broken walk ends is not known, so its labels go outside it.
    push_frames(label.depth < user_depth - 1 ? user_depth - label.depth : 0);
    stack = builder_.Push(stack, *frame);
  }
  push_frames(levels.size());
  return stack;
}

}  // namespace cairn
