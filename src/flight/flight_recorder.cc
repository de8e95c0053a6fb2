#include "flight/flight_recorder.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "capture/events/event_names.h"
#include "capture/events/named_events.h"
#include "capture/file_keeper.h"
#include "flight/window_file.h"
#include "profile/heap.h"
#include "profile/recent_parts.h"

namespace cairn {
namespace {

// A trigger is noticed up to this long after its event.
constexpr Nanoseconds kTriggerDelay = 2 * kSecond;

Nanoseconds Before(Nanoseconds time, Nanoseconds length) { return time - std::min(time, length); }

// A segment's tables stay for as long as any of its events do, so they are kept small. But each new
// segment has all of its frames named anew.
SegmentLimits FlightLimits(Nanoseconds keep) {
  return {.stacks = 250'000,
          .frames = 100'000,
          .strings = 100'000,
          .age = std::max(keep, 300 * kSecond)};
}

// The recording is written as any other is, but into RecentParts. A save has three steps, between
// which the recording goes on. The open events are added, in a part that only this save gets. The
// frames are named. Then a thread of its own cuts out the window and writes the file.
class FlightRecorder : public Keeper {
 public:
  FlightRecorder(const FlightOptions& flight, const RecordOptions& options,
                 const KeeperContext& context)
      : flight_(flight),
        options_(options),
        context_(context),
        held_(flight.most_bytes),
        segments_(context.ingest, FlightLimits(flight.keep), [this](Bytes bytes) {
          held_.Add(bytes);
          held_bytes_ = held_.bytes();
        }) {
    for (const TriggerSpec& spec : flight.triggers) triggers_.push_back({{spec, profile()}});
    context.ingest.builder().SetFact(facts::kFlight, std::to_string(Now(CLOCK_REALTIME)));
    segments_.Watch([this](const SegmentPart& part) { NotePart(part); });
  }

  void Advance(Nanoseconds time) override {
    time_ = time;
    if (time >= next_measure_) MeasureCpu();
    if (asked_ && time >= asked_->to && !begun_ && saver_.CountUnfinished() == 0 &&
        !is_handing_over_ && segments_.gauge().TryComplete()) {
      Begin();
    }
    if (begun_ && !context_.ingest.IsNaming()) Complete();
    segments_.Advance();
  }

  void Flush() override {
    segments_.Flush();
    const Nanoseconds needed =
        std::min({Before(time_, flight_.keep + kTriggerDelay), asked_ ? asked_->from : kEndOfTime,
                  begun_ ? begun_->from : kEndOfTime});
    segments_.AfterWriting([this, needed] { held_.ForgetBefore(needed); });
  }

  void Save(Nanoseconds time) override { Ask({time, "SIGUSR2"}); }

  void SaveForProgram(Nanoseconds time, const std::string& reason) override {
    Fire(program_rests_until_, {time, "the program asked" + (reason.empty() ? "" : ": " + reason)});
  }

  void NoteKilled(int signal) override {
    if (!IsCrash(signal) || profile().FindEvents(kCrashEvent) != nullptr) return;
    for (Armed& armed : triggers_) {
      if (armed.trigger.spec().kind == TriggerSpec::Kind::kCrash)
        Fire(armed.rests_until, {time_, fmt::format("the command crashed by signal {}", signal)});
    }
  }

  void Finish(Nanoseconds end) override {
    time_ = end;
    context_.ingest.Finish();
    segments_.Flush();
    if (begun_) Complete();
    if (asked_) {
      begun_ = Closed(*std::exchange(asked_, std::nullopt));
      Complete();
    }
    segments_.AwaitWritten();
    saver_.AwaitAll();
    if (passed_over_ > 0) {
      options_.warn(
          fmt::format("triggers were met {} more, too soon after a save or past --most-saves",
                      Counted(passed_over_, "time")));
    }
    saved_totals_ = WriteWindow(TakeWindow(Closed({Before(end, flight_.keep)})), *context_.output);
  }

  RecordTotals Totals() const override {
    return saved_totals_.value_or(TotalsOf(segments_.totals(), profile(), held_bytes_));
  }

 private:
  struct Armed {
    Trigger trigger;
    Nanoseconds rests_until = 0;
  };
  struct Request {
    Nanoseconds from = 0;
    std::vector<std::string> reasons;
    Nanoseconds to = 0;  // The earliest that will do, until the window is closed.
    // These are set then.
    uint64_t last_part = 0;
    facts::Sums sums;
    bool has_own_part = false;  // The last is that of the open events.
  };

  const Profile& profile() const { return context_.ingest.builder().profile(); }

  void NotePart(const SegmentPart& part) {
    RecentParts::About about{time_, 0, facts::SumsOf(profile())};
    for (KindId kind = 0; kind < part.events.size(); ++kind) {
      if (HoldsStoredAllocations(profile().events[kind].kind))
        about.allocations += part.events[kind].size();
    }
    segments_.AfterWriting([this, about] { held_.BeginPart(about); });
    ++parts_;
    if (is_adding_open_events_) return;
    for (Armed& armed : triggers_) {
      if (const auto firing = armed.trigger.Search(part, profile()))
        Fire(armed.rests_until, *firing);
    }
  }

  void MeasureCpu() {
    next_measure_ = time_ + kSecond;
    if (triggers_.empty()) return;
    const std::vector<const Process*> processes = context_.ingest.ListProcesses();
    for (Armed& armed : triggers_) {
      if (const auto firing = armed.trigger.Measure(processes, time_))
        Fire(armed.rests_until, *firing);
    }
  }

  void Fire(Nanoseconds& rests_until, Firing firing) {
    if (time_ < rests_until || triggered_saves_ == flight_.most_triggered_saves) {
      ++passed_over_;
      return;
    }
    rests_until = time_ + flight_.trigger_pause;
    if (++triggered_saves_ == flight_.most_triggered_saves)
      options_.warn(
          "triggers will save no more, since --most-saves is reached; SIGUSR2 still does");
    Ask(std::move(firing));
  }

  // Requests that come before a save has begun share it.
  void Ask(Firing firing) {
    const Nanoseconds from = Before(firing.time, flight_.keep);
    if (!asked_) asked_ = {from};
    asked_->from = std::min(asked_->from, from);
    asked_->to = std::max(asked_->to, firing.time);
    if (std::ranges::count(asked_->reasons, firing.what) == 0)
      asked_->reasons.push_back(std::move(firing.what));
  }

  Request Closed(Request request) const {
    request.to = time_;
    request.last_part = parts_ - 1;
    request.sums = facts::SumsOf(profile());
    return request;
  }

  // Every stack is done, so the open events are added at once, and none is left for a later part.
  void Begin() {
    segments_.Flush();
    for (const auto& tracer : context_.tracers)
      tracer->AddOpenEvents(context_.ingest.start() + time_);
    is_adding_open_events_ = true;
    segments_.Flush();
    is_adding_open_events_ = false;
    begun_ = Closed(*std::exchange(asked_, std::nullopt));
    begun_->has_own_part = true;
  }

  void Complete() {
    segments_.Flush();
    const std::string path = fmt::format(
        "{}.{}.cairn", std::string(absl::StripSuffix(options_.output, ".cairn")), ++saves_);
    is_handing_over_ = true;
    segments_.AfterWriting([this, path, request = *std::exchange(begun_, std::nullopt)] {
      TryTo([&] {
        saver_.Post([this, path, reason = absl::StrJoin(request.reasons, "; "),
                     window = TakeWindow(request)]() mutable {
          TryTo([&] {
            OutputFile output(path);
            flight_.on_saved(path, reason, WriteWindow(std::move(window), output));
          });
        });
      });
      if (request.has_own_part) held_.ForgetEventsOf(request.last_part);
      is_handing_over_ = false;
    });
  }

  // A save that fails must not end the recording.
  void TryTo(absl::FunctionRef<void()> save) const {
    try {
      save();
    } catch (const Error& error) {
      options_.warn(fmt::format("a save failed: {}", error.what()));
    }
  }

  // On the writer's thread, or while that is idle.
  Window TakeWindow(const Request& request) const {
    const Nanoseconds from = std::min(std::max(request.from, held_.complete_from()), request.to);
    if (from > request.from) {
      options_.warn(fmt::format("only the last {:.1f} s were kept, since --keep-size is {}",
                                InUnits(request.to - from, kSecond), ByteSize(flight_.most_bytes)));
    }
    return {held_.FileUpTo(request.last_part), from, request.to,
            facts::Since(held_.SumsAt(from), request.sums)};
  }

  const FlightOptions& flight_;
  const RecordOptions& options_;
  const KeeperContext context_;
  std::vector<Armed> triggers_;
  Nanoseconds time_ = 0;
  Nanoseconds next_measure_ = 0;
  Nanoseconds program_rests_until_ = 0;
  uint64_t parts_ = 0;
  uint64_t saves_ = 0;
  uint64_t triggered_saves_ = 0;
  uint64_t passed_over_ = 0;
  bool is_adding_open_events_ = false;
  std::optional<Request> asked_;
  std::optional<Request> begun_;
  std::optional<RecordTotals> saved_totals_;

  std::atomic<bool> is_handing_over_ = false;  // A save is on its way to the saver.
  std::atomic<uint64_t> held_bytes_ = 0;
  RecentParts held_;  // The writer's thread owns it.
  Workers saver_{1};
  SegmentWriter segments_;  // Its thread uses all of the above, so it must end first.
};

// Without the tracepoint, the command's own crash is still known by how it ends.
void AddCrashEvent(RecordOptions& options) {
  if (std::ranges::count(options.events, kCrashEvent, &WantedEvent::name) > 0) return;
  try {
    Tracefs tracefs;
    WantedEvent crash = ParseEvents({{std::string(kCrashEvent)}}, {}, tracefs).front();
    tracefs.Get(std::get<TracepointRecipe>(crash.recipe).tracepoint);
    options.events.push_back(std::move(crash));
  } catch (const Error& error) {
    if (options.command.empty()) Fail("cannot watch for crashes: {}", error.what());
    options.warn(fmt::format("only a crash of the command itself will be seen: {}", error.what()));
  }
}

}  // namespace

void KeepLastSeconds(const FlightOptions& flight, RecordOptions& options) {
  if (std::error_code ignored; std::filesystem::is_other(options.output, ignored))
    throw UsageError("--keep saves beside its file, so -o cannot be a pipe or a device");
  if (std::ranges::count(flight.triggers, TriggerSpec::Kind::kCrash, &TriggerSpec::kind) > 0)
    AddCrashEvent(options);
  options.takes_save_signal = true;
  options.make_keeper = [&](const KeeperContext& context) {
    return std::make_unique<FlightRecorder>(flight, options, context);
  };
}

}  // namespace cairn
