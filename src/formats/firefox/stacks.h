#pragma once

#include "formats/firefox/frames.h"

namespace cairn::firefox {

// Interns the rows of a stack table as they are asked for. The file has a row for each inlined
// call; those of one address become one frame.
class StackTable {
 public:
  StackTable(ProfileBuilder& builder, Value table, std::unique_ptr<FrameTable> frames);

  // Throws an Error if the tables do not hold this stack.
  StackId StackOf(uint64_t row);

 private:
  // The rows of one place in the code end at a row; `caller` is the row above them.
  struct Place {
    std::optional<uint64_t> caller;
    std::vector<size_t> frames;  // Innermost first.
  };

  std::optional<uint64_t> PrefixOf(size_t row) const;
  const FrameRow& FrameAt(size_t index);
  void Find(size_t row, Place& place);
  std::vector<FrameId> FramesOf(const Place& place, bool is_return);
  StackId Push(StackId caller, const Place& place, bool as_caller);

  ProfileBuilder& builder_;
  std::unique_ptr<FrameTable> frame_table_;
  Numbers frames_;
  Numbers prefixes_;
  Numbers prefix_offsets_;
  std::vector<std::optional<FrameRow>> described_;
  // For each row, its stack as the leaf and as a caller.
  std::vector<std::array<StackId, 2>> stacks_;
  // Most places are one row of the frame table. These are their frames, as leaf and as return.
  std::vector<std::array<FrameId, 2>> plain_places_;
  absl::flat_hash_map<std::pair<std::vector<size_t>, bool>, std::vector<FrameId>> places_;
};

}  // namespace cairn::firefox
