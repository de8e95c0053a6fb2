#include "runtimes/labels/find_labels.h"

#include <algorithm>
#include <cstring>

#define CAIRN_NO_LABELS
#include "cairn/label.h"

namespace cairn {
namespace {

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

}  // namespace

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

}  // namespace cairn
