#include "ingest/stacks/frame_table.h"

#include "unwind/fast/native_fast_walker.h"

namespace cairn {

FrameTable::Entry& FrameTable::EntryOf(Binary& binary) {
  if (last_entry_ != nullptr && last_entry_->binary == &binary) return *last_entry_;
  const auto [entry, added] = entries_.try_emplace(binary.serial());
  if (added) entry->second = {&binary, builder_.AddModule(binary.identity())};
  return *(last_entry_ = &entry->second);
}

FrameTable::Known* FrameTable::Find(const PlacedFrame& frame) {
  auto& frames = EntryOf(*frame.binary).frames;
  const auto found = frames.find(KeyOf(frame));
  return found != frames.end() ? &found->second : nullptr;
}

bool FrameTable::IsCheckedCall(FrameId caller, const PlacedFrame& callee, Known* known) const {
  if (known != nullptr && known->usual_caller == caller) return true;
  const auto passed = passed_by_caller_.find(caller);
  const ModuleAddress inside = callee.address - (UnpackFrame(callee.packed).is_return ? 1 : 0);
  if ((passed == passed_by_caller_.end() || !passed->second.Has(*callee.binary, inside)) &&
      (known == nullptr || !checked_calls_.contains({caller, known->id}))) {
    return false;
  }
  if (known != nullptr) known->usual_caller = caller;
  return true;
}

void FrameTable::NoteCheckedCall(FrameId caller, FrameId callee, const PassedCallees& passed) {
  if (!passed.is_any && passed.function.empty()) {
    checked_calls_.insert({caller, callee});
    return;
  }
  const auto [entry, added] = passed_by_caller_.try_emplace(caller, passed);
  if (passed.is_any) entry->second = passed;
  if (!entry->second.is_any && entry->second.function != passed.function)
    checked_calls_.insert({caller, callee});
}

FrameId FrameTable::Intern(Entry& entry, const Frame& frame) {
  return entry.unnamed.emplace_back(builder_.AddFrame(frame));
}

FrameId FrameTable::Add(const PlacedFrame& frame) {
  Entry& entry = EntryOf(*frame.binary);
  const auto [known, added] = entry.frames.try_emplace(KeyOf(frame));
  if (!added) return known->second.id;
  const WalkedFrame walked = UnpackFrame(frame.packed);
  Frame stored{frame.address, entry.module, 0, walked.source};
  // The kernel plants a signal frame's address, so no call comes before it.
  if (walked.is_return && !frame.facts->is_signal_frame) stored.flags |= Frame::kReturn;
  if (frame.facts->has_frame_record) stored.flags |= Frame::kFrameRecord;
  if (frame.binary->uses_file_offsets()) stored.flags |= Frame::kFileOffset;
  if (frame.facts->is_of_runtime && walked.source == FrameSource::kNone)
    stored.source = FrameSource::kRuntime;
  const BinaryRuntimes& runtimes = frame.binary->runtimes();
  if (runtimes.advice.IsAtWork(stored.inside()) && advised_.insert(runtimes.advice.on_work).second)
    builder_.Warn(runtimes.advice.on_work);
  if (runtimes.interpreter || frame.facts->runs_runtime_frames) stored.flags |= Frame::kInterpreter;
  known->second = {Intern(entry, stored), *frame.facts};
  return known->second.id;
}

FrameId FrameTable::AddKernelFrame(Binary& kernel, ModuleAddress address, bool is_return) {
  Entry& entry = EntryOf(kernel);
  const uint8_t flags = is_return ? Frame::kReturn : 0;
  const auto [known, added] = entry.frames.try_emplace(FrameKey(address, flags));
  if (added) known->second.id = Intern(entry, {address, entry.module, flags});
  return known->second.id;
}

std::vector<FrameTable::Unnamed> FrameTable::TakeUnnamed(bool is_last_chance) {
  std::vector<Unnamed> all;
  for (auto& [serial, entry] : entries_) {
    std::erase_if(entry.unnamed,
                  [&](FrameId id) { return !builder_.profile().LinesOf(id).empty(); });
    if (entry.unnamed.empty()) continue;
    const bool will_retry = !is_last_chance && entry.binary->NamesMayComeLater();
    all.push_back({entry.binary->shared_from_this(), entry.module, entry.unnamed, will_retry});
    if (!will_retry) entry.unnamed = std::vector<FrameId>();
  }
  return all;
}

FrameTable::Unnamed FrameTable::Close(std::shared_ptr<Binary> binary) {
  last_entry_ = nullptr;
  auto entry = entries_.extract(binary->serial());
  if (!entry) return {std::move(binary)};
  closed_modules_.insert(entry.mapped().module);
  return {std::move(binary), entry.mapped().module, std::move(entry.mapped().unnamed)};
}

void FrameTable::StartSegment(const Profile& sealed, ProfileCopier& copier) {
  last_entry_ = nullptr;
  checked_calls_ = {};
  passed_by_caller_ = {};
  closed_modules_ = {};
  for (const auto& [serial, old] : std::exchange(entries_, {})) {
    if (old.unnamed.empty()) continue;
    absl::flat_hash_set<FrameId> copied;
    Entry& entry = EntryOf(*old.binary);
    for (const FrameId id : old.unnamed) {
      if (sealed.LinesOf(id).empty() && copied.insert(id).second)
        entry.unnamed.push_back(copier.FrameOf(id));
    }
  }
}

}  // namespace cairn
