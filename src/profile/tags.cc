#include "profile/tags.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "profile/scan.h"
#include "profile/spans.h"

namespace cairn {
namespace {

// The values of one key over time.
class TagValues {
 public:
  struct Held {
    Nanoseconds from = 0;
    Nanoseconds to = 0;  // Inclusive, for the events at the very end of a thread.
    StringId value = 0;
  };

  // They must come in time order.
  void Add(ThreadId thread, Held held) { by_thread_[thread].push_back(held); }

  StringId Of(ThreadId thread, Nanoseconds from, Nanoseconds to) const {
    const auto found = by_thread_.find(thread);
    if (found == by_thread_.end()) return 0;
    const std::vector<Held>& all = found->second;
    const auto next = std::ranges::upper_bound(all, from, {}, &Held::from);
    const auto is_inside = [&](auto held) { return held != all.end() && held->from < to; };
    if (is_inside(next) && !is_inside(next + 1)) return next->value;
    return next != all.begin() && from <= (next - 1)->to ? (next - 1)->value : 0;
  }

 private:
  absl::flat_hash_map<ThreadId, std::vector<Held>> by_thread_;
};

using Tags = std::map<std::string, std::shared_ptr<TagValues>>;

Tags ReadTags(Profile& profile, const EventSet& events) {
  constexpr size_t kMostKeys = 64;
  const auto key = events.kind.FindField(spans::kKeyField, FieldType::kText);
  const auto value = events.kind.FindField(spans::kValueField, FieldType::kText);
  const auto duration = events.kind.FindField(spans::kDurationField, FieldType::kDuration);
  Tags tags;
  if (!key || !value || !duration) return tags;
  bool has_more = false;
  OrderedScan(events, {Columns::All()}).ForEachRow([&](const EventBlock& block, size_t row) {
    const std::string& name = profile.strings[block.values[*key][row]];
    const bool is_new = !tags.contains(name);
    has_more |= is_new && tags.size() == kMostKeys;
    if (is_new && tags.size() == kMostKeys) return;
    if (is_new) tags[name] = std::make_shared<TagValues>();
    const Nanoseconds from = block.times[row];
    tags[name]->Add(block.threads[row],
                    {from, from + std::max<int64_t>(block.values[*duration][row], 0),
                     static_cast<StringId>(block.values[*value][row])});
  });
  if (has_more) profile.warnings.emplace_back("only the first 64 keys of tags are fields");
  return tags;
}

void AddTagField(EventSet& events, const std::string& name,
                 std::shared_ptr<const TagValues> values) {
  const size_t field = events.kind.fields.size();
  // An export has stored it.
  if (events.kind.FindField(name) || field + 1 >= kMaxFields) return;
  const std::optional<size_t> duration = spans::IsProgramsWork(events.kind)
                                             ? events.kind.FindField(spans::kDurationField)
                                             : std::nullopt;
  events.kind.fields.push_back({name, FieldType::kText});
  const auto fill = [field, duration, values = std::move(values)](EventBlock& block) {
    block.values.resize(field + 1);
    const std::span<int64_t> column = block.values[field].Overwrite(block.size());
    for (size_t row = 0; row < column.size(); ++row) {
      const Nanoseconds from = block.times[row];
      column[row] = values->Of(block.threads[row], from,
                               from + (duration ? block.values[*duration][row] : 0));
    }
  };
  events.rewrites.push_back({Columns{kTimeColumn, kThreadColumn}.AddField(duration), fill});
}

}  // namespace

void AddTagFields(Profile& profile) {
  const EventSet* stored = profile.FindEvents(spans::kTagEvent);
  if (stored == nullptr) return;
  for (const auto& [key, values] : ReadTags(profile, *stored)) {
    for (EventSet& events : profile.events) {
      if (&events != stored) AddTagField(events, std::string(spans::kTagPrefix) + key, values);
    }
  }
}

}  // namespace cairn
