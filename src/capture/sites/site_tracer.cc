#include "capture/sites/site_tracer.h"

#include <absl/container/node_hash_map.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "capture/heap/function_exits.h"
#include "capture/sites/function_sites.h"
#include "capture/sites/open_calls.h"
#include "capture/sites/open_spans.h"
#include "capture/sites/probed_binary.h"
#include "capture/sites/site_probes.h"
#include "capture/sites/usdt_sites.h"
#include "profile/facts.h"
#include "profile/spans.h"

namespace cairn {
namespace {

class SiteTracer : public Tracer {
 public:
  SiteTracer(std::span<const WantedEvent> events, TraceContext& context)
      : context_(context),
        ingest_(context.ingest),
        builder_(context.ingest.builder()),
        probes_(context, std::bind_front(&SiteTracer::Handle, this)),
        ends_(probes_.AddChannel(
            {.name = "the ends of calls", .user_stack = false, .loss = &losses::kCallExits})) {
    for (const WantedEvent& event : events) {
      const auto& recipe = std::get<SiteRecipe>(event.recipe);
      if (!recipe.warning.empty()) context.warn(recipe.warning);
      if (recipe.form == SiteRecipe::Form::kSpans) {
        WatchSpans(event, recipe);
      } else {
        AddOwner(event, recipe);
      }
    }
    context.followed.on_exit.emplace_back([this](const ExitRecord& exit) { EndThread(exit); });
    context.followed.on_exec.emplace_back(std::bind_front(&SiteTracer::EndProcess, this));
  }

  void Start() override {
    has_started_ = true;
    probes_.Attach();
  }

  void AddOpenEvents(Nanoseconds now) override {
    for (const auto& [pid, process] : processes_) CutOff(process, ingest_.SinceStart(now));
  }

 private:
  using Role = Site::Role;

  // One kind of event, with the sites that belong to it.
  struct Owner {
    KindId kind = 0;
    ValueType result;
    size_t channel = 0;
  };
  struct Thread {
    uint32_t sequence = 0;
    Nanoseconds last_firing = 0;
  };
  struct Process {
    explicit Process(ProfileBuilder& builder) : calls(std::in_place, builder), spans(builder) {}

    std::optional<OpenCalls> calls;
    OpenSpans spans;
    absl::flat_hash_map<uint32_t, Thread> threads;
    // By owner and address: whether a probe there has fired.
    absl::flat_hash_map<std::pair<size_t, uint64_t>, bool> return_sites;
  };
  using FileId = std::pair<uint64_t, uint64_t>;

  size_t AddOwner(const WantedEvent& event, EventKind kind, ValueType result = {},
                  bool needs_bpf = true) {
    const KindId id = builder_.AddKind(std::move(kind));
    owners_.push_back({id, result,
                       probes_.AddChannel({.name = event.name,
                                           .user_stack = event.with_stack,
                                           .kinds = {id},
                                           .needs_bpf = needs_bpf})});
    return owners_.size() - 1;
  }

  void AddOwner(const WantedEvent& event, const SiteRecipe& recipe) {
    std::vector<Field> fields = recipe.arguments;
    if (recipe.form == SiteRecipe::Form::kCalls) {
      fields.push_back({"result", recipe.result.field});
      fields.push_back({std::string(spans::kSwitchedField)});
    }
    const bool lasts = recipe.form != SiteRecipe::Form::kMoments;
    const size_t owner =
        AddOwner(event, lasts ? Stretch::KindOf(event.name, fields) : EventKind{event.name, fields},
                 recipe.result);
    for (const Site& site : recipe.sites) {
      const bool begins =
          site.role == Role::kEntry || site.role == Role::kMoment || site.role == Role::kStart;
      if (!AddOnce(site, begins ? owners_[owner].channel : ends_, owner))
        Fail("{} takes too many probes", event.name);
    }
    if (lasts) WatchUnwinding(recipe.sites.at(0).binary, /*only_jumps=*/false);
  }

  void WatchUnwinding(const ProbedBinary::Pointer& binary, bool only_jumps) {
    if (!with_unwinding_.emplace(binary->identity, only_jumps).second) return;
    for (const Site& site : FindUnwindingSites(binary, only_jumps)) AddOnce(site, ends_, 0);
  }

  bool AddOnce(const Site& site, size_t channel, size_t owner) {
    return !added_.emplace(site.binary->identity, site.address, site.role, owner).second ||
           probes_.Add(site, channel, owner);
  }

  void WatchSpans(const WantedEvent& event, const SiteRecipe& recipe) {
    if (!span_owner_) {
      const Field name{std::string(spans::kNameField), FieldType::kText};
      span_owner_ = AddOwner(event,
                             Stretch::KindOf(std::string(spans::kSpanEvent),
                                             {name, {std::string(spans::kSwitchedField)}}),
                             {}, recipe.is_asked_for);
      AddOwner(event, {std::string(spans::kMarkEvent), {name}}, {}, false);
      AddOwner({.name = event.name, .with_stack = false},
               Stretch::KindOf(std::string(spans::kTagEvent),
                               {{std::string(spans::kKeyField), FieldType::kText},
                                {std::string(spans::kValueField), FieldType::kText}}),
               {}, false);
      ingest_.on_span_binary = std::bind_front(&SiteTracer::NoteSpanBinary, this);
    }
    AddSpanSites(recipe.sites);
  }

  void AddSpanSites(std::span<const Site> sites) {
    for (const Site& site : sites) {
      if (site.role == Role::kSpanBegin) WatchUnwinding(site.binary, /*only_jumps=*/true);
      const bool is_mark = site.role == Role::kMark || site.role == Role::kSave;
      const size_t owner = span_owner_.value() + (site.role == Role::kTag ? 2 : (is_mark ? 1 : 0));
      const bool makes_event = is_mark || site.role == Role::kTag || site.role == Role::kSpanBegin;
      if (!AddOnce(site, makes_event ? owners_[owner].channel : ends_, owner))
        return context_.warn("there are too many probes, so some spans are left out");
    }
  }

  void NoteSpanBinary(uint32_t pid, const BinaryMapping& mapping) {
    if (!span_binaries_.insert(mapping.module->serial()).second) return;
    const ProbedBinary::Pointer binary = ProbedBinary::MappedBy(pid, mapping);
    const size_t before = added_.size();
    if (binary) AddSpanSites(FindSpanSites(binary));
    if (!has_started_ || added_.size() == before) return;
    const std::string& path = mapping.module->identity().path;
    try {
      probes_.Attach();
      if (mapping.since <= ingest_.start()) return;
      builder_.Warn(fmt::format(
          "{} got its probes a moment after it was loaded, so its first spans and tags may be "
          "missing; --stackwalk {} has them in from the start",
          Printable(path), Printable(AsShellWord("span:" + path))));
    } catch (const Error& error) {
      builder_.Warn(fmt::format("the spans of {} are left out: {}", Printable(path), error.what()));
    }
  }

  // A probe in the middle of an instruction would damage every process that runs the binary, so
  // the address that the process gives is checked first.
  void ProbeReturnSite(size_t owner, const SiteFiring& firing) {
    constexpr size_t kMostReturnSites = 256;
    const StackRecord& record = firing.event.stack;
    const ProcessAddress address(firing.return_address);
    const BinaryMapping* mapping =
        ingest_.StateOf(record.task).process->code.Find(address, record.time);
    if (mapping == nullptr || tried_return_sites_.size() == kMostReturnSites ||
        !tried_return_sites_.emplace(mapping->module->serial(), mapping->ToModule(address), owner)
             .second) {
      return;
    }
    const ProbedBinary::Pointer binary = ProbedBinary::MappedBy(record.task.pid, *mapping);
    if (!binary || !FunctionExits(*binary->image).FollowsCall(mapping->ToModule(address))) return;
    AddOnce({.binary = binary,
             .address = mapping->ToModule(address),
             .role = Role::kReturnSite,
             .is_in_go = firing.goroutine != 0},
            ends_, owner);
    probes_.Attach();
  }

  // After a loss, an end could be joined with an earlier beginning than its own.
  void CheckSequence(Process& process, const SiteFiring& firing, Nanoseconds time) {
    const uint32_t tid = firing.event.stack.task.tid;
    const auto [entry, is_first] = process.threads.try_emplace(tid);
    const Thread last = std::exchange(entry->second, {firing.sequence, time});
    if (is_first || firing.sequence == last.sequence + 1) return;
    process.calls.value().ForEach([&](const Stretch& call) { call.Abandon(builder_); });
    process.calls.emplace(builder_);
    process.spans.AbandonWork();
    process.spans.EndTags(tid, last.last_firing);
  }

  void Handle(const Site& site, size_t owner, const SiteFiring& firing) {
    const StackRecord& record = firing.event.stack;
    const Nanoseconds time = ingest_.SinceStart(record.time);
    Process& process = processes_.try_emplace(record.task.pid, builder_).first->second;
    CheckSequence(process, firing, time);
    if (site.role <= Role::kUnwinding) {
      HandleCall(site.role, site, owner, firing, process);
      if (site.also != Role::kNone) HandleCall(site.also, site, owner, firing, process);
      return;
    }
    const uint32_t tid = record.task.tid;
    const KindId kind = owners_[owner].kind;
    std::vector<FieldValue> values = firing.Arguments(site);
    const auto begin = [&] {
      return Stretch{kind, ingest_.EventOf(record, firing.event.cpu), std::move(values)};
    };
    switch (site.role) {
      case Role::kStart: return process.spans.StartPair(tid, firing.sp, begin());
      case Role::kDone: return process.spans.EndPair(tid, kind, time);
      case Role::kSpanBegin:
        values = {std::move(values.back()), 0};
        return process.spans.BeginSpan(firing.values[0], tid, firing.sp, begin());
      case Role::kSpanEnd: return process.spans.EndSpan(firing.values[0], tid, time);
      case Role::kTag: {
        Stretch tag = begin();
        tag.start.is_left_out = false;  // It may outlast the pause.
        return process.spans.SetTag(tid, std::move(tag));
      }
      case Role::kPause: return SetPaused(record.task.pid, time, true);
      case Role::kResume: return SetPaused(record.task.pid, time, false);
      case Role::kSave:
        context_.ask_to_save(time, std::get<std::string>(values[0]));
        [[fallthrough]];
      default: ingest_.AddEvent(kind, record, firing.event.cpu, InternValues(values, builder_));
    }
  }

  void HandleCall(Role role, const Site& site, size_t owner, const SiteFiring& firing,
                  Process& process) {
    const StackRecord& record = firing.event.stack;
    const Nanoseconds time = ingest_.SinceStart(record.time);
    const auto [kind, result_type, channel] = owners_[owner];
    OpenCalls& calls = process.calls.value();
    OpenCalls::Place place{record.task.tid, firing.goroutine, firing.sp, firing.return_address};
    if (role == Role::kEntry) {
      const ModuleAddress caller = site.address + (firing.return_address - firing.pc - 1);
      if (std::ranges::any_of(site.other_parts,
                              [&](ModuleRange part) { return part.Contains(caller); }))
        return;
      OpenCalls::Call call{
          {kind, ingest_.EventOf(record, firing.event.cpu), firing.Arguments(site)},
          place,
          site.has_result};
      call.values.emplace_back(result_type.field == FieldType::kNumber ? kNoNumber : 0);
      call.values.emplace_back(site.is_in_go ? 1 : 0);
      calls.Enter(std::move(call), site.is_jumped_to);
    } else if (role == Role::kUnwinding) {
      calls.Unwind(place, time);
      process.spans.Unwind(record.task.tid, time);
    } else if (role == Role::kJump) {
      const std::pair key(owner, place.return_address);
      const auto known = process.return_sites.find(key);
      const bool is_known = known != process.return_sites.end();
      if (calls.Jump(kind, place, is_known && known->second, time) && !is_known &&
          process.return_sites.size() < kMostOpenStretches) {
        process.return_sites[key] = false;
        ProbeReturnSite(owner, firing);
      }
    } else {
      if (role == Role::kReturnSite) {
        process.return_sites[{owner, firing.pc}] = true;
        place.sp -= HostArchitecture().entry_rule.cfa.offset;
        place.return_address = firing.pc;
      }
      calls.Return(kind, place, NumberOf(firing.result, result_type), time);
    }
  }

  void SetPaused(uint32_t pid, Nanoseconds time, bool is_paused) {
    if (std::exchange(ingest_.StateOf({pid, pid}).process->is_paused, is_paused) == is_paused)
      return;
    builder_.SetFact(facts::kPaused, "1");
    for (const auto& notify : context_.followed.on_pause) notify(pid, time, is_paused);
  }

  void CutOff(const Process& process, Nanoseconds time) {
    const auto cut_off = [&](const Stretch& stretch) { stretch.CutOff(builder_, time); };
    process.calls.value().ForEach(cut_off);
    process.spans.ForEach(cut_off);
  }

  void EndProcess(uint32_t pid, Nanoseconds time) {
    const auto process = processes_.extract(pid);
    if (!process) return;
    CutOff(process.mapped(), ingest_.SinceStart(time));
    SetPaused(pid, ingest_.SinceStart(time), false);
  }

  void EndThread(const ExitRecord& exit) {
    const auto found = processes_.find(exit.task.pid);
    if (found == processes_.end()) return;
    Process& process = found->second;
    process.threads.erase(exit.task.tid);
    process.calls.value().EndThread(exit.task.tid, ingest_.SinceStart(exit.time));
    process.spans.EndThread(exit.task.tid, ingest_.SinceStart(exit.time));
    if (process.threads.empty() && context_.followed.IsLastOfProcess(exit.task)) {
      CutOff(process, ingest_.SinceStart(exit.time));
      processes_.erase(found);
    }
  }

  TraceContext& context_;
  Ingest& ingest_;
  ProfileBuilder& builder_;
  SiteProbes probes_;
  const size_t ends_;  // The channel of all sites that begin no event.
  std::vector<Owner> owners_;
  std::optional<size_t> span_owner_;  // Those of marks and of tags follow it.
  bool has_started_ = false;
  std::set<std::tuple<FileId, ModuleAddress, Role, size_t>> added_;
  std::set<std::pair<FileId, bool>> with_unwinding_;
  std::set<uint64_t> span_binaries_;  // These two by Binary::serial.
  std::set<std::tuple<uint64_t, ModuleAddress, size_t>> tried_return_sites_;
  absl::node_hash_map<uint32_t, Process> processes_;
};

}  // namespace

std::unique_ptr<Tracer> TraceSites(std::span<const WantedEvent> events, TraceContext& context) {
  return std::make_unique<SiteTracer>(events, context);
}

}  // namespace cairn
