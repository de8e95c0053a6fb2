#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <span>
#include <string_view>
#include <tuple>

#include "profile/profile.h"
#include "profile/segment_part.h"

namespace cairn {

// Interns what it is given into a Profile, or into one segment of a recording. A recorder takes
// parts out as it goes, and never calls Finish. It belongs to one thread at a time.
class ProfileBuilder {
 public:
  ProfileBuilder();
  // Goes on from a finished profile, to rename its frames or add stacks. No parts may be taken.
  explicit ProfileBuilder(Profile profile);

  // Strings, modules, frames, stacks, names and kinds are always complete here.
  const Profile& profile() const { return profile_; }

  StringId String(std::string_view text);
  ModuleId AddModule(const ModuleIdentity& identity);
  void SetNamingAdvice(ModuleId module, std::string advice);
  FrameId AddFrame(const Frame& frame);
  StackId Push(StackId caller, FrameId frame);

  // Functions of one module that share a name are one function.
  FunctionId AddFunction(std::string_view name, ModuleId module, ModuleAddress start = {});
  void NameFrame(FrameId frame, std::span<const Line> lines);
  // A frame that has no address, for labels and for formats that hold only names.
  FrameId AddNamedFrame(const Line& line, uint8_t flags = 0);
  // A frame from another profile. Where two profiles name one address differently, each keeps its
  // own names. With no lines, it takes any names that the address has.
  FrameId AddCopiedFrame(Frame frame, std::span<const Line> lines);

  ProcessId AddProcess(Process process);
  ThreadId AddThread(Thread thread);
  void SetProcess(ProcessId id, Process process) { processes_[id] = std::move(process); }
  void SetThread(ThreadId id, Thread thread) { threads_[id] = std::move(thread); }

  KindId AddKind(EventKind kind);
  // Events may come in any order.
  void AddEvent(KindId kind, const Event& event) { events_[kind].Add(event); }
  void AddLoss(const Loss& loss) { profile_.losses.push_back(loss); }
  void SetFact(std::string_view key, std::string value);
  void Warn(std::string warning) { profile_.warnings.push_back(std::move(warning)); }
  std::vector<std::string> TakeWarnings() { return std::exchange(profile_.warnings, {}); }

  // All that was added or changed since the last part. Events, tasks and losses move out.
  SegmentPart TakePart();
  size_t CountUntakenEvents() const;
  // Which of the recording's segments this builds, counted from zero.
  uint32_t segment() const { return segment_; }
  // A builder for the next one. It has the same kinds, facts and warnings, and nothing else.
  ProfileBuilder NextSegment() const;
  Profile Finish() &&;
  // The same, but it leaves stored heap events unjoined, for a caller that adds more of them.
  Profile FinishTables() &&;

 private:
  // How much of each table earlier parts have taken.
  struct Taken {
    size_t strings = 1;
    size_t modules = 0;
    size_t frames = 0;
    size_t stacks = kFirstStack;
    size_t kinds = 0;
    std::map<std::string, std::string, std::less<>> facts;
  };

  void TakeNames(SegmentPart& part);

  Profile profile_;
  std::vector<EventBlock> events_;  // By KindId.
  Taken taken_;
  // These may hold an ID more than once.
  std::vector<FunctionId> changed_functions_;
  std::vector<FrameId> renamed_frames_;
  std::vector<ModuleId> advised_modules_;
  uint32_t segment_ = 0;
  ProcessId next_process_ = 0;
  ThreadId next_thread_ = 0;
  absl::btree_map<ProcessId, Process> processes_;
  absl::btree_map<ThreadId, Thread> threads_;

  absl::flat_hash_map<std::string, StringId> string_ids_;
  std::map<ModuleIdentity, ModuleId> module_ids_;
  absl::flat_hash_map<Frame, FrameId> frame_ids_;
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> stack_ids_;
  absl::flat_hash_map<std::tuple<StringId, ModuleId, ModuleAddress>, FunctionId> function_ids_;
  absl::flat_hash_map<std::tuple<FunctionId, StringId, uint32_t, bool, uint8_t>, FrameId>
      named_frame_ids_;
  absl::flat_hash_map<std::pair<Frame, std::vector<Line>>, FrameId> copied_frame_ids_;
};

}  // namespace cairn
