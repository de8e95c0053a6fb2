#pragma once

#include <absl/strings/str_join.h>

#include "ingest/ingest.h"
#include "profile/scan.h"
#include "support/saved_stacks.h"

namespace cairn::test {

// The outermost-first functions of a stack, but for the C library's, and "!" in front if it broke.
inline std::string OwnCallsOf(const Profile& profile, StackId stack) {
  std::vector<std::string> names;
  if (IsBroken(profile.StackEnds()[stack])) names.emplace_back("!");
  for (const FrameId frame : profile.FramesOf(stack)) {
    if (profile.modules[profile.frames[frame].module].identity.FileName().starts_with("libc."))
      continue;
    const std::span<const Line> lines = profile.LinesOf(frame);
    const std::string name = lines.empty() ? "?" : profile.NameOf(lines[0].function);
    if (name != "_start") names.push_back(name);
  }
  return absl::StrJoin(names, " ");
}

// Gives an Ingest the records of saved processes, on a clock of its own.
class Replaying : public WithSavedStacks {
 protected:
  explicit Replaying(size_t workers, WalkLimits limits = {},
                     std::shared_ptr<Processes> processes = std::make_shared<LiveProcesses>())
      : ingest_(builder_, {{.processes = std::move(processes)}, workers, limits}) {}

  static TaskId TaskOf(const SavedProcess& process) { return {process.pid, process.pid}; }

  void Announce(const SavedProcess& process) {
    ingest_.Add(NameRecord{Tick(), TaskOf(process), "saved", true});
    for (MapRecord map : process.mappings) {
      map.time = Tick();
      ingest_.Add(map);
    }
  }
  void AddSample(TaskId task, decltype(StackRecord::user) user) {
    ingest_.AddEvent(samples_, {Tick(), task, std::move(user)}, 0, {});
  }
  void AddHandOver(const SavedProcess& process, size_t stack) {
    const StackCopy copy = process.stacks[stack].Memory();
    AddSample(TaskOf(process), HandOver{process.stacks[stack].registers, &copy});
  }
  StackKey KeyOfHandOver(const SavedProcess& process, size_t stack) {
    const StackCopy copy = process.stacks[stack].Memory();
    return ingest_.StackOf(
        {Tick(), TaskOf(process), HandOver{process.stacks[stack].registers, &copy}});
  }
  // As the recorder does between batches.
  void Pass(Nanoseconds duration) {
    for (const Nanoseconds end = now_ + duration; now_ < end;) ingest_.Advance(now_ += kSecond / 2);
  }
  Nanoseconds Tick() { return now_ = std::max(now_ + 1, Now()); }

  // Holding this makes the program as slow a binary as any can be.
  std::unique_lock<std::mutex> LockProgram(const SavedProcess& process) {
    const ProcessAddress pc(process.stacks[0].true_pcs[0]);
    return ingest_.StateOf(TaskOf(process)).process->code.Find(pc, now_)->module->LockCode();
  }

  // In time order.
  static std::vector<std::string> SamplesIn(const Profile& profile) {
    std::vector<std::string> samples;
    OrderedScan(*profile.FindEvents("Sample"), {Columns::All()})
        .ForEachRow([&](const EventBlock& block, size_t row) {
          samples.push_back(OwnCallsOf(profile, block.stacks[row]));
        });
    return samples;
  }

  ProfileBuilder builder_;
  const KindId samples_ = builder_.AddKind({"Sample"});
  Ingest ingest_;
  Nanoseconds now_ = 0;
};

}  // namespace cairn::test
