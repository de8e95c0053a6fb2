#include "analysis/trim.h"

#include <ranges>

#include "analysis/view.h"
#include "profile/builder.h"
#include "profile/facts.h"
#include "profile/heap.h"

namespace cairn {
namespace {

// New IDs by old ones, given out as they are asked for.
class Renumbering {
 public:
  explicit Renumbering(size_t count) : ids_(count, kNotYet) {}

  bool Has(uint32_t old) const { return ids_[old] != kNotYet; }
  uint32_t Of(uint32_t old, auto make) { return Has(old) ? ids_[old] : ids_[old] = make(); }

 private:
  static constexpr uint32_t kNotYet = UINT32_MAX;

  std::vector<uint32_t> ids_;
};

class Trimmer {
 public:
  Trimmer(const Profile& old, const Selection& selection)
      : old_(old),
        filter_(old, selection),
        from_(std::min(selection.from, old.Duration())),
        end_(std::min(selection.to, old.Duration())) {}

  void CopyKind(KindId old_kind) {
    const EventTable& table = old_.events[old_kind];
    const KindId kind = builder_.AddKind(table.kind);
    const std::optional<size_t> released = table.kind.FindField(kReleasedField);
    std::vector<int64_t> values(table.values.size());
    filter_.ForEachRow(table, [&](size_t row) {
      for (size_t i = 0; i < values.size(); ++i) values[i] = table.values[i][row];
      if (released && table.kind.fields[*released].type == FieldType::kDuration)
        Rebase(table, row, values[*released], values);
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = ValueOf(table.kind.fields[i].type, values[i]);
      builder_.AddEvent(kind, {table.times[row] - from_, ThreadOf(table.threads[row]),
                               StackOf(table.stacks[row]), table.cpus[row], values});
    });
    for (const Loss& loss : old_.losses) {
      if (loss.kind == old_kind && loss.time >= from_ && loss.time < filter_.to()) {
        builder_.AddLoss({kind, loss.time - from_, loss.count});
      }
    }
  }

  Profile Finish() && {
    for (const auto& [key, value] : old_.facts) builder_.SetFact(key, value);
    builder_.SetFact(facts::kDuration, std::to_string(end_ - from_));
    return std::move(builder_).Finish();
  }

 private:
  // What was released after the range is outstanding in it.
  void Rebase(const EventTable& table, size_t row, int64_t& released,
              std::vector<int64_t>& values) const {
    if (released != kNeverReleased && static_cast<Nanoseconds>(released) < filter_.to()) {
      released -= static_cast<int64_t>(from_);
      return;
    }
    released = kNeverReleased;
    const auto set = [&](std::string_view name, FieldType type, int64_t value) {
      const std::optional<size_t> field = table.kind.FindField(name);
      if (field && table.kind.fields[*field].type == type) values[*field] = value;
    };
    set(kLifetimeField, FieldType::kDuration, static_cast<int64_t>(end_ - table.times[row]));
    set(kReleaseThreadField, FieldType::kThread, -1);
    set(kReleaseStackField, FieldType::kStack, EmptyStack(StackEnd::kNotWalked));
  }

  int64_t ValueOf(FieldType type, int64_t value) {
    if (type == FieldType::kText) return StringOf(value);
    if (type == FieldType::kStack) return StackOf(value);
    return type == FieldType::kThread && value >= 0 ? ThreadOf(value) : value;
  }

  StringId StringOf(StringId id) {
    return strings_.Of(id, [&] { return builder_.String(old_.strings[id]); });
  }

  ThreadId ThreadOf(ThreadId id) {
    return threads_.Of(id, [&] {
      Thread thread = old_.threads[id];
      thread.process = processes_.Of(
          thread.process, [&] { return builder_.AddProcess(old_.processes[thread.process]); });
      return builder_.AddThread(std::move(thread));
    });
  }

  ModuleId ModuleOf(ModuleId id) {
    return modules_.Of(id, [&] {
      const ModuleId module = builder_.AddModule(old_.modules[id].identity);
      builder_.SetNamingAdvice(module, old_.modules[id].naming_advice);
      return module;
    });
  }

  FrameId FrameOf(FrameId id) {
    return frames_.Of(id, [&] {
      std::vector<Line> lines;
      for (const Line& line : old_.LinesOf(id)) {
        const auto& [name, module, start] = old_.functions[line.function];
        lines.push_back({builder_.AddFunction(old_.strings[name], ModuleOf(module), start),
                         StringOf(line.file), line.number, line.inlined});
      }
      Frame frame = old_.frames[id];
      frame.module = ModuleOf(frame.module);
      if (frame.Has(Frame::kNoAddress))
        frame.address = ModuleAddress(builder_.profile().frames.size());
      const FrameId copy = builder_.AddFrame(frame);
      builder_.NameFrame(copy, lines);
      return copy;
    });
  }

  StackId StackOf(StackId id) {
    std::vector<StackId> missing;
    for (; id >= kFirstStack && !stacks_.Has(id); id = old_.stacks[id].caller)
      missing.push_back(id);
    StackId stack = stacks_.Of(id, [&] { return id; });
    for (const StackId next : std::views::reverse(missing)) {
      stack =
          stacks_.Of(next, [&] { return builder_.Push(stack, FrameOf(old_.stacks[next].frame)); });
    }
    return stack;
  }

  const Profile& old_;
  EventFilter filter_;
  Nanoseconds from_;
  Nanoseconds end_;
  ProfileBuilder builder_;
  Renumbering strings_{old_.strings.size()};
  Renumbering processes_{old_.processes.size()};
  Renumbering threads_{old_.threads.size()};
  Renumbering modules_{old_.modules.size()};
  Renumbering frames_{old_.frames.size()};
  Renumbering stacks_{old_.stacks.size()};
};

}  // namespace

Profile Trim(const Profile& profile, const Selection& selection) {
  const EventTable& chosen = ChooseTable(profile, selection.event);
  Trimmer trimmer(profile, selection);
  for (KindId kind = 0; kind < profile.events.size(); ++kind) {
    if (selection.event.empty() || &profile.events[kind] == &chosen) trimmer.CopyKind(kind);
  }
  Profile trimmed = std::move(trimmer).Finish();
  if (selection != Selection()) {
    for (const std::string_view total :
         {facts::kFinishedInKernel, facts::kHandedOver, facts::kCommandCpu}) {
      trimmed.facts.erase(std::string(total));
    }
  }
  return trimmed;
}

}  // namespace cairn
