#include "analysis/transform/wall_time.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "analysis/query/view.h"
#include "analysis/query/weight.h"
#include "analysis/transform/stack_editor.h"
#include "base/error.h"
#include "profile/default_weight.h"
#include "profile/scan.h"
#include "profile/spans.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// How one field of another kind becomes rows of wall time.
struct WallSource {
  EventSet events;  // Without its blocks.
  size_t length = 0;
  StringId state = 0;
  std::optional<size_t> delay;  // It starts that long after the event.
  bool ends_at_event = false;
  std::vector<StackId> stacks;                // The new one for each. Empty if they stay.
  std::vector<std::optional<size_t>> copied;  // For the fields after the state.
};

Nanoseconds LongestOf(const BlockSummary& block, std::optional<size_t> field) {
  return field ? std::clamp<int64_t>(block.fields.at(*field).max, 0, INT64_MAX / 4) : 0;
}

class WallBlock : public StoredBlock {
 public:
  WallBlock(std::shared_ptr<const StoredBlock> inner, std::shared_ptr<const WallSource> source,
            Nanoseconds end)
      : StoredBlock({inner->rows, inner->first, inner->last}),
        inner_(std::move(inner)),
        source_(std::move(source)) {
    const Nanoseconds longest = LongestOf(*inner_, source_->length);
    if (source_->ends_at_event) first -= std::min(first, longest);
    last = std::max(last, std::min(last + LongestOf(*inner_, source_->delay), end));
    fields = {{0, static_cast<int64_t>(longest)}};
  }

  void Load(const Columns& /*wanted*/, EventBlock& block) const override {
    const WallSource& source = *source_;
    EventBlock from;
    inner_->Load(Columns::All(), from);
    for (const Rewrite& rewrite : source.events.rewrites) rewrite.apply(from);
    block = {};
    std::vector<int64_t> values(2 + source.copied.size(), source.state);
    block.values.resize(values.size());
    for (size_t row = 0; row < from.size(); ++row) {
      values[0] = from.values[source.length][row];
      if (values[0] <= 0) continue;
      Nanoseconds time = from.times[row] + (source.delay ? from.values[*source.delay][row] : 0);
      if (source.ends_at_event) time -= std::min<Nanoseconds>(time, values[0]);
      for (size_t i = 0; i < source.copied.size(); ++i) {
        const std::optional<size_t> field = source.copied[i];
        values[2 + i] = field ? from.values[*field][row] : 0;
      }
      const StackId stack = from.stacks[row];
      block.Add({std::clamp(time, first, last), from.threads[row],
                 source.stacks.empty() ? stack : source.stacks[stack], from.cpus[row], values});
    }
    block.SortByTime();
  }

 private:
  std::shared_ptr<const StoredBlock> inner_;
  std::shared_ptr<const WallSource> source_;
};

class WallMaker {
 public:
  WallMaker(Profile& profile, EventKind kind)
      : profile_(profile), editor_(profile), wall_{std::move(kind)} {}

  void AddSamples(const EventSet& samples, size_t period) {
    Add(samples, {.length = period, .state = Text(waits::kRunning), .ends_at_event = true});
  }

  // Where a thread left its CPU says nothing of where it ran.
  void AddRuns(const EventSet& switches, size_t ran) {
    const StackId unknown = editor_.Push(EmptyStack(StackEnd::kRoot), FrameNamed("[running]"));
    Add(switches, {.length = ran,
                   .state = Text(waits::kRunning),
                   .ends_at_event = true,
                   .stacks = std::vector(profile_.stacks.size(), unknown)});
  }

  void AddWaits(const EventSet& events, size_t blocked) {
    const std::optional<size_t> ready =
        events.kind.FindField(waits::kReadyField, FieldType::kDuration);
    Add(events, {.length = blocked,
                 .state = Text(waits::kBlocked),
                 .ends_at_event = events.kind.name == waits::kSampledEvent,
                 .stacks = StacksEndingIn(events, kBlockedFrame)});
    if (ready) {
      Add(events, {.length = *ready,
                   .state = Text(waits::kReadyField),
                   .delay = blocked,
                   .stacks = StacksEndingIn(events, kReadyFrame)});
    }
  }

  EventSet Take() && { return std::move(wall_); }

 private:
  StringId Text(std::string_view text) {
    const auto known = std::ranges::find(profile_.strings, text);
    if (known != profile_.strings.end()) return known - profile_.strings.begin();
    profile_.strings.emplace_back(text);
    return profile_.strings.size() - 1;
  }

  FrameId FrameNamed(std::string_view name) {
    const auto module = static_cast<ModuleId>(profile_.modules.size());
    profile_.modules.push_back({{.kind = ModuleKind::kUnknown}});
    const Line line{static_cast<FunctionId>(profile_.functions.size())};
    profile_.functions.push_back({Text(name), module});
    return editor_.AddFrame({ModuleAddress(), module, Frame::kNoAddress},
                            editor_.AddLines({&line, 1}));
  }

  std::vector<StackId> StacksEndingIn(const EventSet& events, std::string_view name) {
    const FrameId frame = FrameNamed(name);
    std::vector<StackId> stacks(profile_.stacks.size());
    Scan(events, {{kStackColumn}}).ForEachRow([&](const EventBlock& block, size_t row) {
      const StackId stack = block.stacks[row];
      if (stacks[stack] == 0) stacks[stack] = editor_.Push(stack, frame);
    });
    return stacks;
  }

  void Add(const EventSet& events, WallSource source) {
    source.events = {.kind = events.kind, .rewrites = events.rewrites};
    for (const Field& field : std::span(wall_.kind.fields).subspan(2)) {
      const bool applies = field.name != waits::kLockField || source.state == Text(waits::kBlocked);
      source.copied.push_back(applies ? events.kind.FindField(field.name, field.type)
                                      : std::nullopt);
    }
    const auto shared = std::make_shared<const WallSource>(std::move(source));
    for (const EventSet::Entry& entry : events.blocks)
      wall_.blocks.push_back({std::make_shared<WallBlock>(entry.block, shared, end_)});
  }

  Profile& profile_;
  const Nanoseconds end_ = profile_.Duration();
  StackEditor editor_;
  EventSet wall_;
};

const EventSet* TimeOffCpuOf(const Profile& profile) {
  const EventSet* away = profile.FindEvents(waits::kEvent);
  if (away == nullptr) away = profile.FindEvents(waits::kSampledEvent);
  return away != nullptr && away->kind.FindField(waits::kWaitField, FieldType::kDuration) ? away
                                                                                          : nullptr;
}

}  // namespace

bool NeedsWallEvents(const Profile& profile, const std::string& event) {
  if (absl::EqualsIgnoreCase(event, std::string(kWallEvent)))
    return profile.FindEvents(event) == nullptr;
  const EventKind& kind = ChooseEvents(profile, event).kind;
  return !kind.FindField(kWallField, FieldType::kDuration) &&
         (event.empty() || kind.name == kProfileEvent || kind.name == waits::kEvent);
}

std::optional<EventKind> WallKindOf(const Profile& profile) {
  if (TimeOffCpuOf(profile) == nullptr) return std::nullopt;
  EventKind kind{std::string(kWallEvent),
                 {{std::string(kWallField), FieldType::kDuration},
                  {std::string(waits::kStateField), FieldType::kText}}};
  for (const EventSet& events : profile.events) {
    for (const Field& field : events.kind.fields) {
      const bool is_wanted =
          field.name.starts_with(spans::kTagPrefix) || field.name == waits::kLockField;
      if (is_wanted && field.type == FieldType::kText &&
          std::ranges::count(kind.fields, field) == 0)
        kind.fields.push_back(field);
    }
  }
  return kind;
}

void AddWallEvents(Profile& profile) {
  const std::optional<EventKind> kind = WallKindOf(profile);
  if (!kind)
    Fail("the weight 'wall' needs context switches; record with --stackwalk Profile+CSwitch");
  const EventSet* away = TimeOffCpuOf(profile);
  WallMaker maker(profile, *kind);
  const EventSet* samples = profile.FindEvents(kProfileEvent);
  if (const auto period = samples != nullptr ? CpuFieldOf(samples->kind) : std::nullopt) {
    maker.AddSamples(*samples, *period);
  } else if (const auto ran = away->kind.FindField(kCpuField, FieldType::kDuration)) {
    maker.AddRuns(*away, *ran);
  }
  maker.AddWaits(*away, away->kind.FindField(waits::kWaitField).value());
  profile.events.push_back(std::move(maker).Take());
  profile.facts[DefaultWeightKey(kWallEvent)] = kWallField;
}

}  // namespace cairn
