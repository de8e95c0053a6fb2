#include "profile/builder.h"

#include "profile/heap.h"

namespace cairn {
namespace {

auto KeyOf(const Function& function) {
  return std::tuple(function.name, function.module,
                    function.name == 0 ? function.start : ModuleAddress());
}

template <typename T>
void MoveInto(absl::btree_map<uint32_t, T>& changed, std::vector<T>& all) {
  for (auto& [id, value] : changed) {
    if (id >= all.size()) all.resize(id + 1);
    all[id] = std::move(value);
  }
}

}  // namespace

ProfileBuilder::ProfileBuilder() : ProfileBuilder(Profile()) {}

ProfileBuilder::ProfileBuilder(Profile profile)
    : profile_(std::move(profile)),
      next_stack_(profile_.stacks.size()),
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
}

FrameId ProfileBuilder::AddFrame(const Frame& frame) {
  const auto [entry, added] = frame_ids_.try_emplace(frame, profile_.frames.size());
  if (added) profile_.frames.push_back(frame);
  return entry->second;
}

StackId ProfileBuilder::Push(StackId caller, FrameId frame) {
  const auto [entry, added] = stack_ids_.try_emplace({caller, frame}, next_stack_);
  if (added) {
    profile_.stacks.push_back({caller, frame});
    ++next_stack_;
  }
  return entry->second;
}

FunctionId ProfileBuilder::AddFunction(std::string_view name, ModuleId module,
                                       ModuleAddress start) {
  const Function function{String(name), module, start};
  const auto [entry, added] = function_ids_.try_emplace(KeyOf(function), profile_.functions.size());
  if (added) profile_.functions.push_back(function);
  // Compilers place a function's cold part before the rest, so the highest start is its entry.
  ModuleAddress& known = profile_.functions[entry->second].start;
  known = std::max(known, start);
  return entry->second;
}

void ProfileBuilder::NameFrame(FrameId frame, std::span<const Line> lines) {
  profile_.frame_lines.resize(profile_.frames.size());
  profile_.frame_lines[frame] = {static_cast<uint32_t>(profile_.lines.size()),
                                 static_cast<uint32_t>(lines.size())};
  profile_.lines.insert(profile_.lines.end(), lines.begin(), lines.end());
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

ProcessId ProfileBuilder::AddProcess(Process process) {
  SetProcess(next_process_, std::move(process));
  return next_process_++;
}

ThreadId ProfileBuilder::AddThread(Thread thread) {
  SetThread(next_thread_, std::move(thread));
  return next_thread_++;
}

KindId ProfileBuilder::AddKind(EventKind kind) {
  profile_.events.emplace_back(std::move(kind));
  return profile_.events.size() - 1;
}

void ProfileBuilder::SetFact(std::string_view key, std::string value) {
  profile_.facts[std::string(key)] = std::move(value);
}

Profile ProfileBuilder::Finish() && {
  MoveInto(processes_, profile_.processes);
  MoveInto(threads_, profile_.threads);
  profile_.frame_lines.resize(profile_.frames.size());
  for (EventTable& table : profile_.events) table.SortByTime();
  JoinHeapEvents(profile_);
  return std::move(profile_);
}

}  // namespace cairn
