#include "profile/builder.h"

#include <algorithm>
#include <utility>

#include "profile/heap.h"

namespace cairn {
namespace {

// Past this, the builder forgets its stacks, and those that recur are stored again.
constexpr size_t kMaxRememberedStacks = 900'000;

template <typename T>
std::span<const T> TakeRest(const std::vector<T>& table, size_t& taken) {
  return std::span(table).subspan(std::exchange(taken, table.size()));
}

std::vector<uint32_t> TakeDistinct(std::vector<uint32_t>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return std::exchange(ids, {});
}

auto KeyOf(const Function& function) {
  return std::tuple(function.name, function.module,
                    function.name == 0 ? function.start : ModuleAddress());
}

}  // namespace

ProfileBuilder::ProfileBuilder() : ProfileBuilder(Profile()) {}

ProfileBuilder::ProfileBuilder(Profile profile)
    : profile_(std::move(profile)),
      next_process_(profile_.processes.size()),
      next_thread_(profile_.threads.size()) {
  for (StringId id = 0; id < profile_.strings.size(); ++id) {
    string_ids_.emplace(profile_.strings[id], id);
  }
  for (ModuleId id = 0; id < profile_.modules.size(); ++id) {
    module_ids_.emplace(profile_.modules[id].identity, id);
  }
  for (FrameId id = 0; id < profile_.frames.size(); ++id) {
    frame_ids_.emplace(profile_.frames[id], id);
  }
  for (FunctionId id = 0; id < profile_.functions.size(); ++id) {
    function_ids_.emplace(KeyOf(profile_.functions[id]), id);
  }
  for (const EventSet& set : profile_.events) {
    events_.emplace_back().values.resize(set.kind.fields.size());
  }
  for (ProcessId id = 0; id < next_process_; ++id) SetProcess(id, profile_.processes[id]);
  for (ThreadId id = 0; id < next_thread_; ++id) SetThread(id, profile_.threads[id]);
}

StringId ProfileBuilder::String(std::string_view text) {
  const auto [entry, added] =
      string_ids_.try_emplace(absl::string_view(text.data(), text.size()), profile_.strings.size());
  if (added) profile_.strings.emplace_back(text);
  return entry->second;
}

ModuleId ProfileBuilder::AddModule(const ModuleIdentity& identity) {
  const auto [entry, added] = module_ids_.try_emplace(identity, profile_.modules.size());
  if (added) profile_.modules.push_back({identity});
  return entry->second;
}

void ProfileBuilder::SetNamingAdvice(ModuleId module, std::string advice) {
  profile_.modules[module].naming_advice = std::move(advice);
  advised_modules_.push_back(module);
}

FrameId ProfileBuilder::AddFrame(const Frame& frame) {
  const auto [entry, added] = frame_ids_.try_emplace(frame, profile_.frames.size());
  if (added) profile_.frames.push_back(frame);
  return entry->second;
}

StackId ProfileBuilder::Push(StackId caller, FrameId frame) {
  // A new stack adds a run of nodes, each called by the one before. All but the first are found by
  // their place, which keeps most nodes out of the hash table and its cache misses.
  if (const StackId next = caller + 1; next >= kFirstStack) {
    if (next == profile_.stacks.size()) profile_.stacks.push_back({caller, frame});
    if (profile_.stacks[next].caller == caller && profile_.stacks[next].frame == frame) return next;
  }
  const auto [entry, added] = stack_ids_.try_emplace({caller, frame}, profile_.stacks.size());
  if (added) profile_.stacks.push_back({caller, frame});
  return entry->second;
}

FunctionId ProfileBuilder::AddFunction(std::string_view name, ModuleId module,
                                       ModuleAddress start) {
  const Function function{String(name), module, start};
  const auto [entry, added] = function_ids_.try_emplace(KeyOf(function), profile_.functions.size());
  if (added) profile_.functions.push_back(function);
  // Compilers place a function's cold part before the rest, so the highest start is its entry.
  ModuleAddress& known = profile_.functions[entry->second].start;
  if (added || known < start) changed_functions_.push_back(entry->second);
  known = std::max(known, start);
  return entry->second;
}

void ProfileBuilder::NameFrame(FrameId frame, std::span<const Line> lines) {
  profile_.frame_lines.resize(profile_.frames.size());
  profile_.frame_lines[frame] = {static_cast<uint32_t>(profile_.lines.size()),
                                 static_cast<uint32_t>(lines.size())};
  profile_.lines.insert(profile_.lines.end(), lines.begin(), lines.end());
  renamed_frames_.push_back(frame);
}

FrameId ProfileBuilder::AddNamedFrame(const Line& line, uint8_t flags) {
  const auto [entry, added] =
      named_frame_ids_.try_emplace({line.function, line.file, line.number, line.inlined, flags});
  if (added) {
    entry->second = AddFrame({.address = ModuleAddress(profile_.frames.size()),
                              .module = profile_.functions[line.function].module,
                              .flags = static_cast<uint8_t>(flags | Frame::kNoAddress)});
    NameFrame(entry->second, {&line, 1});
  }
  return entry->second;
}

FrameId ProfileBuilder::AddCopiedFrame(Frame frame, std::span<const Line> lines) {
  if (frame.Has(Frame::kNoAddress)) {
    frame.address = {};
  } else {
    const FrameId id = AddFrame(frame);
    if (lines.empty() || std::ranges::equal(profile_.LinesOf(id), lines)) return id;
    if (profile_.LinesOf(id).empty()) {
      NameFrame(id, lines);
      return id;
    }
  }
  const auto [entry, added] =
      copied_frame_ids_.try_emplace({frame, {lines.begin(), lines.end()}}, profile_.frames.size());
  if (added) {
    if (frame.Has(Frame::kNoAddress)) frame.address = ModuleAddress(entry->second);
    profile_.frames.push_back(frame);
    NameFrame(entry->second, lines);
  }
  return entry->second;
}

ProcessId ProfileBuilder::AddProcess(Process process) {
  SetProcess(next_process_, std::move(process));
  return next_process_++;
}

ThreadId ProfileBuilder::AddThread(Thread thread) {
  SetThread(next_thread_, std::move(thread));
  return next_thread_++;
}

KindId ProfileBuilder::AddKind(EventKind kind) {
  events_.emplace_back().values.resize(kind.fields.size());
  profile_.events.push_back({std::move(kind)});
  return profile_.events.size() - 1;
}

void ProfileBuilder::SetFact(std::string_view key, std::string value) {
  profile_.facts[std::string(key)] = std::move(value);
}

void ProfileBuilder::TakeNames(SegmentPart& part) {
  for (const FunctionId id : TakeDistinct(changed_functions_)) {
    part.functions.emplace_back(id, profile_.functions[id]);
  }
  for (const FrameId id : TakeDistinct(renamed_frames_)) {
    const std::span<const Line> lines = profile_.LinesOf(id);
    part.named_frames.emplace_back(id, LineSpan{static_cast<uint32_t>(part.lines.size()),
                                                static_cast<uint32_t>(lines.size())});
    part.lines.insert(part.lines.end(), lines.begin(), lines.end());
  }
  for (const ModuleId id : TakeDistinct(advised_modules_)) {
    part.advice.emplace_back(id, profile_.modules[id].naming_advice);
  }
}

SegmentPart ProfileBuilder::TakePart() {
  SegmentPart part;
  std::ranges::copy(TakeRest(profile_.strings, taken_.strings), std::back_inserter(part.strings));
  for (const Module& module : TakeRest(profile_.modules, taken_.modules)) {
    part.modules.push_back(module.identity);
  }
  std::ranges::copy(TakeRest(profile_.frames, taken_.frames), std::back_inserter(part.frames));
  for (const EventSet& set : TakeRest(profile_.events, taken_.kinds)) {
    part.kinds.push_back(set.kind);
  }
  TakeNames(part);

  const std::span<const StackNode> stacks = TakeRest(profile_.stacks, taken_.stacks);
  part.stacks.assign(stacks.begin(), stacks.end());
  if (stack_ids_.size() > kMaxRememberedStacks) stack_ids_.clear();
  part.processes.assign(processes_.begin(), processes_.end());
  part.threads.assign(threads_.begin(), threads_.end());
  processes_.clear();
  threads_.clear();

  for (EventBlock& block : events_) {
    const EventBlock& taken = part.events.emplace_back(std::exchange(block, {}));
    block.values.resize(taken.values.size());
    // The next part will be much like this one, and growing a column means copying it.
    block.Reserve(std::min(taken.size() + taken.size() / 2, kMaxBlockRows));
  }
  part.losses = std::exchange(profile_.losses, {});
  std::ranges::set_difference(profile_.facts, taken_.facts, std::back_inserter(part.facts));
  if (!part.facts.empty()) taken_.facts = profile_.facts;
  return part;
}

size_t ProfileBuilder::CountUntakenEvents() const {
  size_t count = 0;
  for (const EventBlock& block : events_) count += block.size();
  return count;
}

ProfileBuilder ProfileBuilder::NextSegment() const {
  ProfileBuilder next;
  next.segment_ = segment_ + 1;
  for (const EventSet& set : profile_.events) next.AddKind(set.kind);
  next.profile_.facts = profile_.facts;
  next.profile_.warnings = profile_.warnings;
  return next;
}

Profile ProfileBuilder::FinishTables() && {
  MoveById(processes_, profile_.processes);
  MoveById(threads_, profile_.threads);
  profile_.frame_lines.resize(profile_.frames.size());
  for (KindId kind = 0; kind < events_.size(); ++kind) {
    profile_.events[kind].AddFromMemory(std::move(events_[kind]));
  }
  return std::move(profile_);
}

Profile ProfileBuilder::Finish() && {
  Profile profile = std::move(*this).FinishTables();
  NumberAllocations(profile, 0);
  JoinHeapEvents(profile);
  return profile;
}

}  // namespace cairn
