#include "analysis/query/condition.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <set>

#include "analysis/query/event_span.h"
#include "analysis/query/selection.h"
#include "base/error.h"
#include "base/quantities.h"
#include "profile/spans.h"

namespace cairn {
namespace {

using ValueTest = std::function<bool(int64_t)>;

[[noreturn]] void RefuseCondition(const std::string& text, std::string_view problem) {
  throw UsageError(fmt::format("--where '{}': {}", text, problem));
}

bool Satisfies(std::string_view relation, std::partial_ordering order) {
  if (relation == "!=") return order != 0;
  return (order < 0 && relation.starts_with('<')) || (order > 0 && relation.starts_with('>')) ||
         (order == 0 && relation.ends_with('='));
}

int64_t AmountIn(const Condition& condition, FieldType type) {
  const std::string& value = condition.value;
  std::optional<uint64_t> amount;
  if (type == FieldType::kDuration) {
    // `dump` prints nanoseconds, and other flags take seconds, so a bare number could be either.
    if (value == "0" || !RE2::FullMatch(value, R"([\d.]+)")) amount = ParseSeconds(value);
    if (!amount) RefuseCondition(condition.text, "give a time with its unit, such as 10ms");
  } else if (type == FieldType::kBytes) {
    amount = ParseBytes(value);
    if (!amount) RefuseCondition(condition.text, "give bytes, such as 4096 or 10M");
  } else if (uint64_t bits = 0; RE2::FullMatch(value, "0[xX](.+)", RE2::Hex(&bits))) {
    return static_cast<int64_t>(bits);
  } else if (int64_t number = 0; absl::SimpleAtoi(value, &number)) {
    return number;
  } else {
    RefuseCondition(condition.text, "give a whole number");
  }
  return static_cast<int64_t>(std::min<uint64_t>(*amount, INT64_MAX));
}

ValueTest TestOfEach(size_t count, absl::FunctionRef<bool(size_t)> passes, bool none_passes) {
  std::vector<bool> passing(count);
  for (size_t id = 0; id < count; ++id) passing[id] = passes(id);
  return [passing = std::move(passing), none_passes](int64_t id) {
    return id < 0 ? none_passes : passing[id];
  };
}

// Texts are ordered only as the numbers that they may be, such as the IDs in a tag.
ValueTest TestOfText(const Condition& condition, const Profile& profile) {
  const std::string& relation = condition.relation;
  const bool is_pattern = relation.ends_with('~');
  const bool orders = relation.starts_with('<') || relation.starts_with('>');
  const RE2 pattern(is_pattern ? condition.value : "", RE2::Quiet);
  if (!pattern.ok()) RefuseCondition(condition.text, "bad regex: " + pattern.error());
  double level = 0;
  if (orders && !absl::SimpleAtod(condition.value, &level))
    RefuseCondition(condition.text, "a text takes =, !=, ~ or !~");
  const auto passes = [&](size_t id) {
    const std::string& text = profile.strings[id];
    if (is_pattern) return RE2::PartialMatch(text, pattern) == (relation == "~");
    if (!orders) return (text == condition.value) == (relation != "!=");
    double number = 0;
    return absl::SimpleAtod(text, &number) && Satisfies(relation, number <=> level);
  };
  return TestOfEach(profile.strings.size(), passes, false);
}

ValueTest TestOf(const Condition& condition, const Profile& profile, FieldType type) {
  const std::string& relation = condition.relation;
  const bool is_equality = relation == "=" || relation == "==" || relation == "!=";
  if (type == FieldType::kText) return TestOfText(condition, profile);
  if (type == FieldType::kStack) RefuseCondition(condition.text, "a stack cannot be compared");
  if (type == FieldType::kThread) {
    if (!is_equality) RefuseCondition(condition.text, "a thread takes = or !=");
    const auto passes = [&](size_t id) {
      const Thread& thread = profile.threads[id];
      return MatchesTask(condition.value, thread.tid, thread.name) == (relation != "!=");
    };
    return TestOfEach(profile.threads.size(), passes, relation == "!=");
  }
  if (relation.ends_with('~')) RefuseCondition(condition.text, "only a text takes ~");
  if (condition.value == "none" && is_equality)
    return [wanted = relation != "!="](int64_t value) { return (value == kNoNumber) == wanted; };
  return [relation, level = AmountIn(condition, type)](int64_t value) {
    return value != kNoNumber && Satisfies(relation, value <=> level);
  };
}

}  // namespace

Condition Condition::Parse(const std::string& text) {
  Condition condition{text};
  if (!RE2::FullMatch(text, R"((?s)\s*([^<>=!~]*[^<>=!~\s])\s*(<=|>=|==|!=|!~|[<>=~])\s*(.*?)\s*)",
                      &condition.field, &condition.relation, &condition.value) ||
      (condition.relation == "=" && condition.value.find_first_of("<>") == 0)) {
    RefuseCondition(text, "write 'FIELD OP VALUE' in quotes, with one of = != < <= > >= ~ !~");
  }
  if (std::string inner; RE2::FullMatch(condition.value, R"re((?s)"(.*)")re", &inner) ||
                         RE2::FullMatch(condition.value, "(?s)'(.*)'", &inner)) {
    condition.value = inner;
  }
  return condition;
}

std::optional<size_t> Condition::FieldIn(const EventKind& kind) const {
  for (const std::string& name : {field, std::string(spans::kTagPrefix) + field}) {
    if (const std::optional<size_t> found = kind.FindField(name)) return found;
  }
  return field == spans::kDurationField ? DurationFieldOf(kind) : std::nullopt;
}

Rewrite Condition::FilterFor(const Profile& profile, const EventKind& kind, bool must_suit) const {
  try {
    if (const std::optional<size_t> index = FieldIn(kind)) {
      return {{FieldColumn(*index)},
              [index = *index,
               passes = TestOf(*this, profile, kind.fields[*index].type)](EventBlock& block) {
                block.KeepIf([&](size_t row) { return passes(block.values[index][row]); });
              }};
    }
  } catch (const UsageError&) {
    if (must_suit) throw;
  }
  return {{}, [](EventBlock& block) { block.Reorder({}); }};
}

const EventSet& EventsWithFields(const Profile& profile, std::span<const Condition> conditions,
                                 const EventSet& usual, bool is_chosen) {
  const auto first_lacking = [&](const EventSet& events) {
    return std::ranges::find_if(conditions,
                                [&](const Condition& one) { return !one.FieldIn(events.kind); });
  };
  const auto lacking = first_lacking(usual);
  if (lacking == conditions.end()) return usual;
  std::set<std::string_view> names;
  for (const EventSet& events : profile.events) {
    if (is_chosen && &events != &usual) continue;
    if (first_lacking(events) == conditions.end() && !events.empty()) return events;
    for (const Field& field : events.kind.fields) names.insert(field.name);
  }
  RefuseCondition(lacking->text,
                  fmt::format("{} have no field '{}'{}; they have: {}",
                              is_chosen ? usual.kind.name + " events" : "the recording's events",
                              lacking->field, conditions.size() > 1 ? " beside the others" : "",
                              fmt::join(names, ", ")));
}

void KeepEventsThatMeet(Profile& profile, std::span<const Condition> conditions,
                        const EventSet& chosen, bool only_chosen) {
  for (EventSet& events : profile.events) {
    if (&events != &chosen && only_chosen) continue;
    for (const Condition& condition : conditions)
      events.rewrites.push_back(condition.FilterFor(profile, events.kind, &events == &chosen));
  }
}

}  // namespace cairn
