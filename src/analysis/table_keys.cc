#include "analysis/table_keys.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>

#include "analysis/field_text.h"
#include "base/error.h"

namespace cairn {
namespace {

constexpr std::string_view kFieldPrefix = "field:";
constexpr std::array<std::string_view, 13> kBuiltIn = {
    "process", "process_name", "pid",     "thread", "thread_name", "tid", "cpu",
    "module",  "function",     "address", "line",   "stack",       "time"};

TableKey Numbers(std::function<int64_t(size_t)> of) {
  return {"", std::move(of), [](int64_t key) { return std::to_string(key); }, true};
}

// Groups by the text of an ID, which is worked out once for each ID.
TableKey Texts(const Column<uint32_t>& ids, size_t count,
               const std::function<std::string(uint32_t)>& text_of) {
  struct State {
    std::vector<uint32_t> key_of_id;
    std::vector<std::string> texts;
    absl::flat_hash_map<std::string, uint32_t> keys;
  };
  const auto state = std::make_shared<State>(State{std::vector<uint32_t>(count, UINT32_MAX)});
  const auto of = [=, &ids](size_t row) {
    uint32_t& key = state->key_of_id[ids[row]];
    if (key == UINT32_MAX) {
      const auto [entry, added] = state->keys.try_emplace(text_of(ids[row]), state->texts.size());
      if (added) state->texts.push_back(entry->first);
      key = entry->second;
    }
    return key;
  };
  return {"", of, [=](int64_t key) { return state->texts[key]; }};
}

TableKey Stacks(std::function<StackId(size_t)> stack_of, CallPaths& paths) {
  const auto of = [stack_of = std::move(stack_of), &paths](size_t row) {
    const PathId path = paths.PathOf(stack_of(row));
    return path != CallPaths::kEmpty ? path : paths.Extend(path, CallPaths::kNoStack);
  };
  return {"", of, [&paths](int64_t key) { return paths.symbols()[key].Decorated(); }, false, true};
}

// What a column says about the innermost frame.
std::string LeafText(const Profile& profile, std::string_view column, StackId stack) {
  if (stack < kFirstStack) return "[no stack]";
  const FrameId id = profile.stacks[stack].frame;
  const Frame& frame = profile.frames[id];
  const std::span<const Line> lines = profile.LinesOf(id);
  const std::string_view module = profile.modules[frame.module].identity.FileName();
  if (column == "module" || lines.empty()) return std::string(module);
  if (column == "address" && !frame.Has(Frame::kNoAddress)) {
    return fmt::format("{}+{:#x}", module, frame.address.value);
  }
  if (column == "line" && lines.back().file != 0) return SourceText(profile, lines.back());
  return profile.NameOf(lines.back().function);
}

TableKey BuiltIn(std::string_view name, const View& view, CallPaths& paths) {
  const Profile& profile = view.profile();
  const EventTable& table = view.table();
  if (name == "stack") return Stacks([&](size_t row) { return table.stacks[row]; }, paths);
  if (name == "time") return Numbers([&](size_t row) { return table.times[row]; });
  if (name == "cpu") {
    return Numbers([&](size_t row) { return static_cast<int32_t>(table.cpus[row]); });
  }
  if (name == "tid")
    return Numbers([&](size_t row) { return profile.threads[table.threads[row]].tid; });
  if (name == "pid") {
    return Numbers([&](size_t row) {
      return profile.processes[profile.threads[table.threads[row]].process].pid;
    });
  }
  if (name.starts_with("process") || name.starts_with("thread")) {
    return Texts(table.threads, profile.threads.size(), [&profile, name](ThreadId id) {
      const Thread& thread = profile.threads[id];
      if (name == "process") return ProcessText(profile, thread.process);
      if (name == "thread") return ThreadText(profile, id);
      return name == "thread_name" ? thread.name : profile.processes[thread.process].name;
    });
  }
  return Texts(table.stacks, profile.stacks.size(),
               [&profile, name](StackId stack) { return LeafText(profile, name, stack); });
}

TableKey FieldKey(size_t field, const View& view, CallPaths& paths) {
  const Column<int64_t>& values = view.table().values[field];
  const FieldType type = view.table().kind.fields[field].type;
  const auto of = [&values](size_t row) { return values[row]; };
  if (type == FieldType::kStack) return Stacks(of, paths);
  const Profile& profile = view.profile();
  return {"", of, [&profile, type](int64_t key) { return FieldText(profile, type, key); },
          IsAmount(type)};
}

}  // namespace

std::vector<std::string> TableKeyNames(const EventKind& kind) {
  std::vector<std::string> names(kBuiltIn.begin(), kBuiltIn.end());
  for (const Field& field : kind.fields) {
    // These would also be the names of a row's totals.
    const bool taken = std::ranges::count(kBuiltIn, field.name) > 0 || field.name == kCountField ||
                       field.name == "weight";
    names.push_back(std::string(taken ? kFieldPrefix : "") + field.name);
  }
  return names;
}

TableKey MakeTableKey(const std::string& name, const View& view, CallPaths& paths) {
  const std::vector<std::string> names = TableKeyNames(view.table().kind);
  const auto found = std::ranges::find_if(
      names, [&](const std::string& known) { return absl::EqualsIgnoreCase(known, name); });
  if (found == names.end()) {
    throw UsageError(fmt::format("{} events have no column '{}'; they have: {}",
                                 view.table().kind.name, name, fmt::join(names, ", ")));
  }
  const size_t index = found - names.begin();
  TableKey key = index < kBuiltIn.size() ? BuiltIn(kBuiltIn.at(index), view, paths)
                                         : FieldKey(index - kBuiltIn.size(), view, paths);
  key.name = *found;
  return key;
}

}  // namespace cairn
