#include "formats/firefox/stacks.h"

#include <ranges>

#include "formats/foreign_frames.h"

namespace cairn::firefox {
namespace {

constexpr StackId kNotYet = UINT32_MAX;
// Deeper chains of inlined calls become several frames.
constexpr size_t kMaxInlinedInFrame = 128;

}  // namespace

StackTable::StackTable(ProfileBuilder& builder, Value table, std::unique_ptr<FrameTable> frames)
    : builder_(builder),
      frame_table_(std::move(frames)),
      frames_(ColumnOf(table, "frame")),
      prefixes_(ColumnOf(table, "prefix")),
      prefix_offsets_(ColumnOf(table, "prefixOffset")),
      described_(frame_table_->size()),
      stacks_(std::min(frames_.size(), std::max(prefixes_.size(), prefix_offsets_.size())),
              {kNotYet, kNotYet}),
      plain_places_(described_.size(), {kNotYet, kNotYet}) {}

std::optional<uint64_t> StackTable::PrefixOf(size_t row) const {
  const uint64_t offset = prefix_offsets_.Index(row).value_or(0);
  const std::optional<uint64_t> prefix = offset != 0 ? row - offset : prefixes_.Index(row);
  if (prefix && *prefix >= row) Fail("the caller of stackTable row {} does not precede it", row);
  return prefix;
}

const FrameRow& StackTable::FrameAt(size_t index) {
  std::optional<FrameRow>& row = described_[index];
  if (!row) row = frame_table_->Describe(index);
  return *row;
}

void StackTable::Find(size_t row, Place& place) {
  place.frames.clear();
  for (place.caller = row;;) {
    const size_t index =
        CheckedIndex(frames_.Index(*place.caller), described_.size(), "frameTable");
    const FrameRow& frame = FrameAt(index);
    if (!place.frames.empty() && (!frame.line || frame.frame != FrameAt(place.frames[0]).frame))
      return;
    place.frames.push_back(index);
    place.caller = PrefixOf(*place.caller);
    if (!place.caller || !frame.line || !frame.line->inlined ||
        place.frames.size() == kMaxInlinedInFrame)
      return;
  }
}

std::vector<FrameId> StackTable::FramesOf(const Place& place, bool is_return) {
  std::vector<Line> lines;
  for (const size_t index : std::views::reverse(place.frames)) {
    if (const std::optional<Line>& line = FrameAt(index).line) lines.push_back(*line);
  }
  Frame frame = FrameAt(place.frames[0]).frame;
  frame.flags |= is_return ? Frame::kReturn : 0;
  return ForeignFrames(builder_, frame, lines);
}

StackId StackTable::Push(StackId caller, const Place& place, bool as_caller) {
  const FrameRow& innermost = FrameAt(place.frames[0]);
  if (innermost.end && !place.caller) return EmptyStack(*innermost.end);
  const bool is_return = as_caller && innermost.returns_here;
  if (place.frames.size() == 1) {
    FrameId& frame = plain_places_[place.frames[0]][is_return ? 1 : 0];
    if (frame == kNotYet) frame = FramesOf(place, is_return).at(0);
    return builder_.Push(caller, frame);
  }
  const auto [entry, added] = places_.try_emplace({place.frames, is_return});
  if (added) entry->second = FramesOf(place, is_return);
  for (const FrameId frame : entry->second) caller = builder_.Push(caller, frame);
  return caller;
}

StackId StackTable::StackOf(uint64_t row) {
  if (const StackId known = stacks_[CheckedIndex(row, stacks_.size(), "stackTable")][0];
      known != kNotYet) {
    return known;
  }
  std::vector<size_t> missing;
  Place place{row};
  do {
    missing.push_back(*place.caller);
    Find(missing.back(), place);
  } while (place.caller && stacks_[*place.caller][1] == kNotYet);
  StackId stack = place.caller ? stacks_[*place.caller][1] : EmptyStack(StackEnd::kRoot);
  for (const size_t next : std::views::reverse(missing)) {
    if (next != missing.back()) Find(next, place);
    stack = stacks_[next][next != row ? 1 : 0] = Push(stack, place, next != row);
  }
  return stack;
}

}  // namespace cairn::firefox
