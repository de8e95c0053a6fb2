#include "analysis/query/table_keys.h"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "analysis/query/field_text.h"
#include "base/error.h"
#include "base/quantities.h"

namespace cairn {
namespace {

using Depth = TableKey::Depth;

constexpr std::array<std::string_view, 17> kBuiltIn = {
    "process", "process_name", "pid",          "thread",  "thread_name", "tid",
    "cpu",     "module",       "function",     "address", "line",        "stack",
    "time",    "parent",       "command_line", "cgroup",  "container"};
// The keys from here on give way to a field of the same name, which `--by` took before they came.
constexpr size_t kFirstYielding = 13;

TableKey Numbers(ColumnId column, std::function<int64_t(const EventBlock&, size_t)> of) {
  return {"", column, std::move(of), [](int64_t key) { return NumberText(key); }, true};
}

// Groups by the text of an ID, which is worked out once for each ID.
TableKey Texts(ColumnId column, size_t count,
               const std::function<uint32_t(const EventBlock&, size_t)>& id_of,
               const std::function<std::string(uint32_t)>& text_of) {
  struct State {
    std::vector<uint32_t> key_of_id;
    std::vector<std::string> texts;
    absl::flat_hash_map<std::string, uint32_t> keys;
  };
  const auto state = std::make_shared<State>(State{std::vector<uint32_t>(count, UINT32_MAX)});
  const auto of = [=](const EventBlock& block, size_t row) {
    const uint32_t id = id_of(block, row);
    uint32_t& key = state->key_of_id[id];
    if (key == UINT32_MAX) {
      const auto [entry, added] = state->keys.try_emplace(text_of(id), state->texts.size());
      if (added) state->texts.push_back(entry->first);
      key = entry->second;
    }
    return key;
  };
  return {"", column, of, [=](int64_t key) { return state->texts[key]; }};
}

TableKey Stacks(ColumnId column, CallPaths& paths) {
  const auto of = [column, &paths](const EventBlock& block, size_t row) {
    return paths.PathOf(EventBlock::WithColumn(
        block, column, [&](const auto& stacks) { return static_cast<StackId>(stacks[row]); }));
  };
  const auto text = [&paths](int64_t key) { return paths.symbols()[key].Decorated(); };
  return {"", column, of, text, false, true, column == kStackColumn ? Depth::kStack : Depth::kNone};
}

// One more than the innermost frame, or zero for an empty stack.
uint32_t LeafNumberOf(const Profile& profile, StackId stack) {
  return stack < kFirstStack ? 0 : profile.stacks[stack].frame + 1;
}

// What a column says about the innermost frame.
std::string LeafText(const Profile& profile, std::string_view column, FrameId id) {
  const Frame& frame = profile.frames[id];
  const std::span<const Line> lines = profile.LinesOf(id);
  const std::string_view module = profile.modules[frame.module].Name();
  if (column == "module" || lines.empty()) return std::string(module);
  if (column == "address" && !frame.Has(Frame::kNoAddress)) {
    return fmt::format("{}+{:#x}", module, frame.address.value);
  }
  if (column == "line" && lines.back().file != 0) return SourceText(profile, lines.back());
  return profile.NameOf(lines.back().function);
}

TableKey LeafKey(std::string_view name, const Profile& profile) {
  TableKey key = Texts(
      kStackColumn, profile.frames.size() + 1,
      [&](const EventBlock& block, size_t row) { return LeafNumberOf(profile, block.stacks[row]); },
      [&profile, name](uint32_t leaf) {
        return leaf == 0 ? "[no stack]" : LeafText(profile, name, leaf - 1);
      });
  key.depth = name == "module" || name == "function" ? Depth::kFunction : Depth::kFrame;
  return key;
}

std::string ProcessKeyText(const Profile& profile, std::string_view column, ProcessId id) {
  const Process& process = profile.processes[id];
  if (column == "process") return ProcessText(profile, id);
  if (column == "command_line") {
    return process.command_line.empty() ? fmt::format("[{}]", process.name)
                                        : CommandLineText(process.command_line);
  }
  if (column == "cgroup") return process.cgroup;
  return column == "container" ? process.container : process.name;
}

TableKey TaskKey(std::string_view name, const Profile& profile) {
  const auto thread_of = [](const EventBlock& block, size_t row) { return block.threads[row]; };
  const auto process_of = [&](const EventBlock& block, size_t row) {
    return profile.threads[block.threads[row]].process;
  };
  if (name == "tid" || name == "pid" || name == "parent") {
    return Numbers(kThreadColumn, [&profile, name](const EventBlock& block, size_t row) -> int64_t {
      const Thread& thread = profile.threads[block.threads[row]];
      const Process& process = profile.processes[thread.process];
      if (name == "parent") return process.parent ? int64_t{*process.parent} : kNoNumber;
      return name == "tid" ? thread.tid : process.pid;
    });
  }
  if (name.starts_with("thread")) {
    return Texts(kThreadColumn, profile.threads.size(), thread_of, [&profile, name](ThreadId id) {
      return name == "thread" ? ThreadText(profile, id) : profile.threads[id].name;
    });
  }
  return Texts(kThreadColumn, profile.processes.size(), process_of,
               [&profile, name](ProcessId id) { return ProcessKeyText(profile, name, id); });
}

TableKey BuiltIn(std::string_view name, const Profile& profile, CallPaths& paths) {
  if (name == "stack") return Stacks(kStackColumn, paths);
  if (name == "time") {
    return Numbers(kTimeColumn,
                   [](const EventBlock& block, size_t row) { return block.times[row]; });
  }
  if (name == "cpu") {
    return Numbers(kCpuColumn, [](const EventBlock& block, size_t row) {
      return static_cast<int32_t>(block.cpus[row]);
    });
  }
  const bool of_leaf =
      name == "module" || name == "function" || name == "address" || name == "line";
  return of_leaf ? LeafKey(name, profile) : TaskKey(name, profile);
}

TableKey TimeBins(const std::string& name, const std::string& length) {
  const Nanoseconds step = ParseSeconds(length).value_or(0);
  if (step == 0)
    throw UsageError(fmt::format("write bins of time as time:100ms, and not as '{}'", name));
  int decimals = 9;
  for (Nanoseconds rest = step; decimals > 0 && rest % 10 == 0; rest /= 10) --decimals;
  return {
      .name = name,
      .column = kTimeColumn,
      .of = [step](const EventBlock& block, size_t row) { return block.times[row] / step * step; },
      .text = [decimals](
                  int64_t key) { return fmt::format("{:.{}f}", InUnits(key, kSecond), decimals); },
      .is_number = true,
      .time_step = step};
}

TableKey FieldKey(size_t field, const View& view, CallPaths& paths) {
  const FieldType type = view.kind().fields[field].type;
  if (type == FieldType::kStack) return Stacks(FieldColumn(field), paths);
  const Profile& profile = view.profile();
  return {"", FieldColumn(field),
          [field](const EventBlock& block, size_t row) { return block.values[field][row]; },
          [&profile, type](int64_t key) { return FieldText(profile, type, key); }, IsAmount(type)};
}

// Threads that agree in all keys share a class.
IdClasses ThreadClassesFor(const std::vector<TableKey>& keys, const Profile& profile) {
  EventBlock each;
  const std::span<ThreadId> ids = each.threads.Overwrite(profile.threads.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<uint32_t> classes(ids.size());
  for (const TableKey& key : keys) {
    if (key.column != kThreadColumn) continue;
    absl::flat_hash_map<std::pair<uint32_t, int64_t>, uint32_t> known;
    for (const ThreadId id : ids) {
      classes[id] = known.try_emplace({classes[id], key.of(each, id)}, known.size()).first->second;
    }
  }
  return IdClasses(std::move(classes));
}

IdClasses StackClassesFor(Depth depth, const Profile& profile) {
  if (depth == Depth::kNone) return {};
  if (depth == Depth::kStack) return IdClasses::Each(profile.stacks.size());
  std::vector<uint32_t> of_leaf(profile.frames.size() + 1);
  std::iota(of_leaf.begin(), of_leaf.end(), 0);
  absl::flat_hash_map<std::pair<ModuleId, FunctionId>, uint32_t> known;
  for (FrameId id = 0; id < profile.frames.size() && depth == Depth::kFunction; ++id) {
    const std::span<const Line> lines = profile.LinesOf(id);
    const std::pair function(profile.frames[id].module,
                             lines.empty() ? UINT32_MAX : lines.back().function);
    of_leaf[id + 1] = known.try_emplace(function, known.size() + 1).first->second;
  }
  std::vector<uint32_t> classes(profile.stacks.size());
  for (StackId id = 0; id < classes.size(); ++id) classes[id] = of_leaf[LeafNumberOf(profile, id)];
  return IdClasses(std::move(classes));
}

}  // namespace

std::vector<std::string> TableKeyNames(const EventKind& kind) {
  std::vector<std::string> names;
  for (const std::string_view name : kBuiltIn) {
    const bool yields =
        names.size() >= kFirstYielding && std::ranges::any_of(kind.fields, [&](const Field& field) {
          return absl::EqualsIgnoreCase(field.name, std::string(name));
        });
    names.push_back((yields ? "process:" : "") + std::string(name));
  }
  for (const Field& field : kind.fields) {
    // The last two would also be the names of a row's totals.
    const bool taken =
        std::ranges::count(std::span(kBuiltIn).first(kFirstYielding), field.name) > 0 ||
        field.name == kCountField || field.name == "weight";
    names.push_back((taken ? "field:" : "") + field.name);
  }
  return names;
}

std::optional<size_t> FieldOfKey(const EventKind& kind, const std::string& name) {
  const std::vector<std::string> names = TableKeyNames(kind);
  const auto found = std::find(names.begin() + kBuiltIn.size(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return found - names.begin() - kBuiltIn.size();
}

TableKey MakeTableKey(const std::string& name, const View& view, CallPaths& paths) {
  const std::vector<std::string> names = TableKeyNames(view.kind());
  if (name.starts_with("time:")) return TimeBins(name, name.substr(name.find(':') + 1));
  // The keys of two tags may differ only in letter case.
  auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    found = std::ranges::find_if(
        names, [&](const std::string& known) { return absl::EqualsIgnoreCase(known, name); });
  }
  if (found == names.end()) {
    throw UsageError(fmt::format("{} events have no column '{}'; they have: {}", view.kind().name,
                                 name, fmt::join(names, ", ")));
  }
  const size_t index = found - names.begin();
  TableKey key = index < kBuiltIn.size() ? BuiltIn(kBuiltIn.at(index), view.profile(), paths)
                                         : FieldKey(index - kBuiltIn.size(), view, paths);
  key.name = *found;
  return key;
}

Breakdown BreakdownFor(const std::vector<TableKey>& keys, const Profile& profile) {
  Breakdown breakdown{ThreadClassesFor(keys, profile)};
  Depth depth = Depth::kNone;
  Nanoseconds time_step = 0;
  for (const TableKey& key : keys) {
    if (key.column == kTimeColumn) time_step = std::gcd(time_step, key.time_step);
    depth = std::max(depth, key.depth);
    if (key.column != kThreadColumn && key.column != kStackColumn) {
      breakdown.columns.push_back(key.column);
    }
  }
  breakdown.time_step = std::max<Nanoseconds>(time_step, 1);
  breakdown.stacks = StackClassesFor(depth, profile);
  return breakdown;
}

}  // namespace cairn
