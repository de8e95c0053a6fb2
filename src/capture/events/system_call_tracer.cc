#include "capture/events/system_call_tracer.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "capture/events/call_events.h"
#include "capture/events/late_paths.h"

namespace cairn {
namespace {

// The numbers are in order.
std::string FilterFor(const std::vector<uint16_t>& numbers) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(fmt::format("(id >= {} && id <= {})", numbers[first], numbers[last]));
  }
  return fmt::format("{}", fmt::join(ranges, " || "));
}

// It restores all registers, so its exit has no number.
bool IsSignalReturn(uint16_t number) { return SystemCalls()[number].name == "rt_sigreturn"; }

class SystemCallTracer : public Tracer {
 public:
  SystemCallTracer(std::span<const WantedEvent> events, TraceContext& context)
      : context_(context), ingest_(context.ingest), outputs_by_call_(SystemCalls().size()) {
    for (const WantedEvent& event : events) {
      CallEvents& output = outputs_.emplace_back(event, ingest_.builder());
      for (const uint16_t number : output.Numbers()) outputs_by_call_[number].push_back(&output);
    }
    const size_t first = context.probes.size();
    for (const Hook hook : {Hook::kCallEntry, Hook::kCallExit}) AddHooks(hook);
    context.probes.at(first).without_bpf = [this] { return Tracepoints(); };
    context.followed.on_exit.emplace_back([this](const ExitRecord& exit) {
      if (auto call = pending_.extract(exit.task.tid)) Abandon(call.mapped(), exit.time);
    });
  }

  void AddOpenEvents(Nanoseconds now) override {
    for (auto& [tid, call] : pending_) Abandon(call, now);
  }

 private:
  // Calls that are recorded alike share a probe.
  void AddHooks(Hook hook) {
    const bool at_exit = hook == Hook::kCallExit;
    std::map<std::tuple<std::vector<KindId>, bool, uint8_t>, std::vector<uint16_t>> alike;
    for (const SystemCall& call : SystemCalls()) {
      if (outputs_by_call_[call.number].empty()) continue;
      std::vector<KindId> kinds;
      bool with_stack = false;
      uint8_t path_argument = 0;
      for (const CallEvents* output : outputs_by_call_[call.number]) {
        if ((output->recipe().extras & CallRecipe::kPath) != 0)
          path_argument = at_exit ? call.path : call.descriptor;
        if (output->recipe().at_exit != at_exit) continue;
        kinds.push_back(output->kind());
        with_stack |= output->with_stack();
      }
      alike[{kinds, with_stack, path_argument}].push_back(call.number);
    }
    for (const auto& [key, numbers] : alike) {
      const auto& [kinds, with_stack, path_argument] = key;
      hooks_.push_back({.name = "system calls",
                        .user_stack = with_stack,
                        .kernel_stack = false,
                        .kinds = kinds,
                        .loss = at_exit ? nullptr : &losses::kCallEntries,
                        .handle = HandlerFor(hook),
                        .hook = hook,
                        .system_calls = numbers,
                        .path_argument = path_argument});
      context_.probes.push_back(hooks_.back());
    }
  }

  std::function<void(const RawEvent&)> HandlerFor(Hook hook) {
    if (hook == Hook::kCallExit) return [this](const RawEvent& event) { Exit(event); };
    return [this](const RawEvent& event) { Enter(event); };
  }

  Probe TracepointFor(const Probe& hook) {
    const char* name =
        hook.hook == Hook::kCallExit ? "raw_syscalls:sys_exit" : "raw_syscalls:sys_enter";
    Probe probe = context_.tracefs.Get(name).MakeProbe(hook.user_stack);
    probe.kinds = hook.kinds;
    probe.loss = hook.loss;
    probe.filter = FilterFor(hook.system_calls);
    if (hook.hook == Hook::kCallExit && std::ranges::any_of(hook.system_calls, IsSignalReturn))
      probe.filter += " || id < 0";
    probe.handle = HandlerFor(hook.hook);
    return probe;
  }

  std::vector<Probe> Tracepoints() {
    std::vector<Probe> probes;
    std::ranges::transform(hooks_, std::back_inserter(probes),
                           [&](const Probe& hook) { return TracepointFor(hook); });
    copies_ = true;
    if (std::ranges::none_of(hooks_, &Probe::path_argument)) return probes;
    late_paths_.emplace(context_);
    const std::vector<std::string> watched = absl::StrSplit(std::string(LatePaths::kCalls), ' ');
    std::vector<uint16_t> only_for_paths;
    for (const SystemCall& call : SystemCalls()) {
      const bool is_watched = std::ranges::count(watched, call.name) > 0;
      const bool is_recorded = !outputs_by_call_[call.number].empty();
      if (is_watched && !is_recorded) only_for_paths.push_back(call.number);
      if (call.path == 0 || !(is_watched || is_recorded)) continue;
      if (std::optional<Probe> probe = late_paths_->StringProbe(call))
        probes.push_back(*std::move(probe));
    }
    for (const Hook hook : {Hook::kCallEntry, Hook::kCallExit}) {
      if (only_for_paths.empty()) break;
      probes.push_back(
          TracepointFor({.user_stack = false, .hook = hook, .system_calls = only_for_paths}));
    }
    return probes;
  }

  // What follows a tracepoint's fields is padding.
  std::string_view Rest(ByteReader& in) const {
    return copies_ ? "" : AsText(in.Take(in.remaining()));
  }

  void Enter(const RawEvent& event) {
    ByteReader in(event.payload, "a system call");
    Call call{ingest_.EventOf(event.stack, event.cpu), in.Read<cairn_call_entry>()};
    if (call.entry.number >= SystemCalls().size()) return;
    if (const std::string_view names = Rest(in); !names.empty()) call.path = JoinPath(names);
    if (late_paths_) late_paths_->Enter(event, call);
    if (const auto earlier = pending_.find(event.stack.task.tid); earlier != pending_.end())
      AbandonForLostExit(earlier->second);
    pending_.insert_or_assign(event.stack.task.tid, std::move(call));
  }

  void Exit(const RawEvent& event) {
    ByteReader in(event.payload, "a system call");
    const auto exit = in.Read<cairn_call_exit>();
    const bool numbered = exit.number < SystemCalls().size() - 1;
    const auto entered = pending_.find(event.stack.task.tid);
    const bool joins =
        entered != pending_.end() && (!numbered || entered->second.entry.number == exit.number);
    if (!joins && !numbered) return;
    const Nanoseconds time = ingest_.SinceStart(event.stack.time);
    Call call = joins ? std::move(entered->second) : Call{{time}, {.number = exit.number}};
    if (joins) pending_.erase(entered);
    call.end = time;
    call.result = static_cast<int64_t>(exit.result);
    if (const std::string_view path = Rest(in); !path.empty())
      call.path = path.substr(0, path.size() - 1);
    if (late_paths_ && joins) late_paths_->Exit(event.stack.task, call);
    std::optional<KeyedEvent> at_exit;
    for (CallEvents* output : outputs_by_call_[call.entry.number]) {
      if (output->recipe().at_exit) {
        if (!at_exit) at_exit = ingest_.EventOf(event.stack, event.cpu);
        output->Add(call, *at_exit);
      } else if (joins) {
        output->Add(call, call.start);
      }
    }
  }

  void Abandon(Call& call, Nanoseconds end) {
    call.end = ingest_.SinceStart(end);
    for (CallEvents* output : outputs_by_call_[call.entry.number]) {
      if (!output->recipe().at_exit) output->Add(call, call.start);
    }
  }

  // The thread has gone on to another call, so this one ended at an unknown time.
  void AbandonForLostExit(Call& call) {
    // These two can end under another number or thread ID, and then no exit is expected.
    const std::string_view name = SystemCalls()[call.entry.number].name;
    const bool ends_elsewhere = name == "rt_sigreturn" || name.starts_with("execve");
    if (!ends_elsewhere) ingest_.AddLoss(losses::kCallExits, 1);
    Abandon(call, 0);
  }

  TraceContext& context_;
  Ingest& ingest_;
  std::deque<CallEvents> outputs_;
  std::vector<std::vector<CallEvents*>> outputs_by_call_;
  std::vector<Probe> hooks_;
  bool copies_ = false;
  std::optional<LatePaths> late_paths_;
  absl::flat_hash_map<uint32_t, Call> pending_;  // By thread.
};

}  // namespace

std::unique_ptr<Tracer> TraceSystemCalls(std::span<const WantedEvent> events,
                                         TraceContext& context) {
  return std::make_unique<SystemCallTracer>(events, context);
}

}  // namespace cairn
