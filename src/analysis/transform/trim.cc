#include "analysis/transform/trim.h"

#include "analysis/query/event_span.h"
#include "analysis/query/view.h"
#include "profile/copier.h"
#include "profile/facts.h"
#include "profile/heap.h"
#include "profile/spans.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// Takes the time before `from` out of a wait, and out of the run that came before that.
void ClipWait(const EventKind& kind, const EventSpan& span, Nanoseconds time, Nanoseconds from,
              std::vector<int64_t>& values) {
  auto early = static_cast<int64_t>(from - time);
  if (const std::optional<size_t> ran = kind.FindField(kCpuField))
    values[*ran] = std::min(values[*ran], std::max<int64_t>(-early, 0));
  for (const size_t field : span.lengths()) {
    const int64_t taken = std::min(std::max<int64_t>(early, 0), values[field]);
    values[field] -= taken;
    early -= taken;
  }
}

class Trimmer {
 public:
  // With `take_part`, it works as TrimToWindow says.
  Trimmer(const Profile& old, const Selection& selection,
          std::function<void(ProfileBuilder&)> take_part = nullptr)
      : old_(old),
        take_part_(std::move(take_part)),
        filter_(old, selection),
        from_(std::min(selection.from, old.Duration())),
        end_(std::min(selection.to, old.Duration())) {}

  void CopyKind(KindId old_kind) {
    const EventSet& events = old_.events[old_kind];
    const std::vector<Field>& fields = events.kind.fields;
    const KindId kind = builder_.AddKind(events.kind);
    const auto released = events.kind.FindField(kReleasedField, FieldType::kDuration);
    std::vector<int64_t> values(fields.size());
    const EventSpan span(events.kind);
    ScanRequest request = filter_.Request(Columns::All());
    if (take_part_) request.lengths = span.lengths();
    const bool is_work = spans::IsProgramsWork(events.kind);
    const bool clips = take_part_ && (is_work || events.kind.name == waits::kEvent ||
                                      events.kind.name == spans::kTagEvent);
    const std::optional<size_t> open = events.kind.FindField(kOpenField);
    size_t rows = 0;
    OrderedScan(events, request).ForEachRow([&](const EventBlock& block, size_t row) {
      if (take_part_ && block.times[row] < from_ && span.EndOf(block, row) <= from_) return;
      if (take_part_ && ++rows % kMaxBlockRows == 0) take_part_(builder_);
      // Outstanding bytes are selected from the start, and the copy has no earlier times.
      const Nanoseconds time = std::max(block.times[row], from_);
      for (size_t i = 0; i < values.size(); ++i) values[i] = block.values[i][row];
      if (clips) ClipWait(events.kind, span, block.times[row], from_, values);
      if (is_work && open && block.times[row] < from_) values[*open] = 1;
      if (released) Rebase(events.kind, time, values[*released], values);
      for (size_t i = 0; i < values.size(); ++i) values[i] = ValueOf(fields[i].type, values[i]);
      builder_.AddEvent(kind, {time - from_, ThreadOf(block.threads[row]),
                               copier_.StackOf(block.stacks[row]), block.cpus[row], values});
    });
    for (const Loss& loss : old_.losses) {
      if (loss.kind == old_kind && loss.time >= from_ && loss.time < filter_.to()) {
        builder_.AddLoss({kind, loss.time - from_, loss.count});
      }
    }
  }

  // These totals are of the whole recording, so they would mislead beside a part of it.
  ProfileBuilder Finish(bool with_totals) && {
    for (const auto& [key, value] : old_.facts) {
      const bool is_total =
          key == facts::kFinishedInKernel || key == facts::kHandedOver || key == facts::kCommandCpu;
      if (with_totals || !is_total) builder_.SetFact(key, value);
    }
    builder_.SetFact(facts::kDuration, std::to_string(end_ - from_));
    if (const std::optional<uint64_t> started = facts::Number(old_, facts::kStarted)) {
      builder_.SetFact(facts::kStarted, std::to_string(*started + from_));
    }
    return std::move(builder_);
  }

 private:
  // What was released after the range is outstanding in it.
  void Rebase(const EventKind& kind, Nanoseconds time, int64_t& released,
              std::vector<int64_t>& values) const {
    if (released != kNeverReleased && static_cast<Nanoseconds>(released) < filter_.to()) {
      released = std::max<int64_t>(released - static_cast<int64_t>(from_), 0);
      return;
    }
    released = kNeverReleased;
    const auto set = [&](std::string_view name, FieldType type, int64_t value) {
      if (const std::optional<size_t> field = kind.FindField(name, type)) values[*field] = value;
    };
    set(kLifetimeField, FieldType::kDuration, static_cast<int64_t>(end_ - time));
    set(kReleaseThreadField, FieldType::kThread, -1);
    set(kReleaseStackField, FieldType::kStack, EmptyStack(StackEnd::kNotWalked));
  }

  int64_t ValueOf(FieldType type, int64_t value) {
    if (type == FieldType::kText) return copier_.StringOf(value);
    if (type == FieldType::kStack) return copier_.StackOf(value);
    return type == FieldType::kThread && value >= 0 ? ThreadOf(value) : value;
  }

  ThreadId ThreadOf(ThreadId id) {
    return threads_.Of(id, [&] {
      Thread thread = old_.threads[id];
      // Keys are unique within one recording, and the profile may have been made of several.
      thread.key = 0;
      thread.process = processes_.Of(thread.process, [&] {
        Process process = old_.processes[thread.process];
        process.key = 0;
        return builder_.AddProcess(std::move(process));
      });
      return builder_.AddThread(std::move(thread));
    });
  }

  const Profile& old_;
  std::function<void(ProfileBuilder&)> take_part_;
  EventFilter filter_;
  Nanoseconds from_;
  Nanoseconds end_;
  ProfileBuilder builder_;
  ProfileCopier copier_{old_, builder_};
  Renumbering processes_{old_.processes.size()};
  Renumbering threads_{old_.threads.size()};
};

}  // namespace

ProfileBuilder Trim(const Profile& profile, const Selection& selection) {
  const EventSet& chosen = ChooseEvents(profile, selection.event);
  Trimmer trimmer(profile, selection);
  for (KindId kind = 0; kind < profile.events.size(); ++kind) {
    if (selection.event.empty() || &profile.events[kind] == &chosen) trimmer.CopyKind(kind);
  }
  return std::move(trimmer).Finish(selection == Selection());
}

ProfileBuilder TrimToWindow(const Profile& profile, Nanoseconds from, Nanoseconds to,
                            const std::function<void(ProfileBuilder&)>& take_part) {
  // A thread that runs at the end has an event at that very time.
  Trimmer trimmer(profile, {.from = from, .to = to + 1}, take_part);
  for (KindId kind = 0; kind < profile.events.size(); ++kind) trimmer.CopyKind(kind);
  return std::move(trimmer).Finish(/*with_totals=*/from == 0);
}

}  // namespace cairn
