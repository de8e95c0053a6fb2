#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include "machine/walks/stack_job.h"
#include "profile/copier.h"

namespace cairn {

// Gives binaries and their frames IDs in the open segment, and remembers which frames lack names
// and which calls have been checked. The replay thread owns it.
class FrameTable {
 public:
  struct Known {
    FrameId id = 0;
    FrameFacts facts;
    FrameId usual_caller = UINT32_MAX;  // Its call has been checked.
  };
  struct Unnamed {
    std::shared_ptr<Binary> binary;
    ModuleId module = 0;
    std::vector<FrameId> frames;
    bool will_retry = false;  // Then those that get no name now must be left without lines.
  };

  explicit FrameTable(ProfileBuilder& builder) : builder_(builder) {}

  ModuleId ModuleOf(Binary& binary) { return EntryOf(binary).module; }
  // For these three, the frame must have a binary; for Add, also its facts.
  Known* Find(const PlacedFrame& frame);
  void Prefetch(const PlacedFrame& frame) { EntryOf(*frame.binary).frames.prefetch(KeyOf(frame)); }
  FrameId Add(const PlacedFrame& frame);
  FrameId AddKernelFrame(Binary& kernel, ModuleAddress address, bool is_return);

  // `known` is the callee's, or null if that frame is new.
  bool IsCheckedCall(FrameId caller, const PlacedFrame& callee, Known* known) const;
  void NoteCheckedCall(FrameId caller, FrameId callee, const PassedCallees& passed);

  // The frames that have not been taken before, for each binary that has any. Those whose names may
  // come later are given again until they have one, or `is_last_chance`.
  std::vector<Unnamed> TakeUnnamed(bool is_last_chance);
  // The same for a binary that has been evicted, which is then forgotten.
  Unnamed Close(std::shared_ptr<Binary> binary);
  // How many of the segment's modules have had their binary closed.
  size_t closed_modules() const { return closed_modules_.size(); }
  // Forgets all IDs, but copies the frames that still wait for names.
  void StartSegment(const Profile& sealed, ProfileCopier& copier);

 private:
  // An address, and the top byte of the packed frame, which holds its flags.
  using FrameKey = std::pair<ModuleAddress, uint8_t>;
  struct Entry {
    Binary* binary = nullptr;
    ModuleId module = 0;
    absl::flat_hash_map<FrameKey, Known> frames;
    std::vector<FrameId> unnamed;
  };

  static FrameKey KeyOf(const PlacedFrame& frame) {
    return {frame.address, frame.packed >> CAIRN_FRAME_SOURCE_SHIFT};
  }
  Entry& EntryOf(Binary& binary);
  FrameId Intern(Entry& entry, const Frame& frame);

  ProfileBuilder& builder_;
  absl::flat_hash_set<const void*> advised_;      // The texts that have been given.
  absl::node_hash_map<uint64_t, Entry> entries_;  // By Binary::serial.
  Entry* last_entry_ = nullptr;
  absl::flat_hash_set<std::pair<FrameId, FrameId>> checked_calls_;
  absl::flat_hash_map<FrameId, PassedCallees> passed_by_caller_;  // The first that it got.
  absl::flat_hash_set<ModuleId> closed_modules_;
};

}  // namespace cairn
