#include "formats/etl/context.h"
#include "formats/input.h"

namespace cairn::etl {
namespace {

enum class Layout : uint8_t { kBare, kAddress, kFault, kRegion, kRoutine, kStatus };

struct Simple {
  Hook hook;
  std::string_view name;
  Layout layout = Layout::kBare;
  bool needs_stack = false;  // Every trace has it, but it is an event only where it was asked for.
};

constexpr auto kSimple = std::to_array<Simple>({
    {Hook::kFaultTransition, "PagefaultTransition", Layout::kFault},
    {Hook::kFaultDemandZero, "PagefaultDemandZero", Layout::kFault},
    {Hook::kFaultCopyOnWrite, "PagefaultCopyOnWrite", Layout::kFault},
    {Hook::kFaultGuard, "PagefaultGuard", Layout::kFault},
    {Hook::kFaultHard, "PagefaultHard", Layout::kFault},
    {Hook::kFaultAccess, "PagefaultAV", Layout::kFault},
    {Hook::kVirtualAlloc, "VirtualAlloc", Layout::kRegion},
    {Hook::kVirtualFree, "VirtualFree", Layout::kRegion},
    {Hook::kSyscallEnter, "SyscallEnter", Layout::kAddress},
    {Hook::kSyscallExit, "SyscallExit", Layout::kStatus},
    {Hook::kThreadedDpc, "DPC", Layout::kRoutine},
    {Hook::kDpc, "DPC", Layout::kRoutine},
    {Hook::kTimerDpc, "DPC", Layout::kRoutine},
    {Hook::kInterrupt, "Interrupt", Layout::kRoutine},
    {Hook::kImageLoad, "ImageLoad", Layout::kRegion, true},
    {Hook::kProcessStart, "ProcessCreate", Layout::kBare, true},
    {Hook::kThreadStart, "ThreadCreate", Layout::kBare, true},
});

const Simple* FindSimple(Hook hook) {
  const auto* found = std::ranges::find(kSimple, hook, &Simple::hook);
  return found != kSimple.end() ? found : nullptr;
}

std::vector<Field> FieldsOf(Layout layout) {
  const Field address{"address", FieldType::kAddress};
  switch (layout) {
    case Layout::kAddress:
    case Layout::kFault: return {address};
    case Layout::kRegion: return {address, {std::string(kBytesField), FieldType::kBytes}};
    case Layout::kRoutine: return {{"duration", FieldType::kDuration}};
    case Layout::kStatus: return {{"result"}};
    default: return {};
  }
}

struct Sample {
  uint64_t ip = 0;
  uint32_t tid = 0;
  uint16_t count_or_source = 1;
  bool idle = false;
};

Sample ReadSample(const Record& record) {
  constexpr uint8_t kInDpcOrInterrupt = 3;
  Payload in(record);
  Sample sample{in.Pointer(), in.U32(), in.Read<uint16_t>()};
  sample.idle = sample.tid == 0 && (in.done() || (in.Read<uint8_t>() & kInDpcOrInterrupt) == 0);
  return sample;
}

class SimpleReader : public EventReader {
 public:
  explicit SimpleReader(Context& context) : context_(context) {}

  bool Prepare(const Record& record) override {
    if (record.hook == Hook::kSample || record.hook == Hook::kCounterSample) {
      const Sample sample = ReadSample(record);
      if (!sample.idle) context_.stacks.Expect(record, sample.tid);
    } else if (record.hook >= Hook::kIntervalSet && record.hook <= Hook::kIntervalAtEnd) {
      LearnInterval(record);
    } else if (FindSimple(record.hook) != nullptr) {
      context_.stacks.Expect(record, record.tid);
    } else {
      return false;
    }
    return true;
  }

  void Read(const Record& record) override {
    if (record.hook == Hook::kSample || record.hook == Hook::kCounterSample) {
      AddSample(record);
    } else if (record.hook == Hook::kSwitch) {
      running_[record.cpu] = Payload(record).U32();
    } else if (const Simple* simple = FindSimple(record.hook)) {
      Add(record, *simple);
    }
  }

 private:
  static constexpr uint32_t kTimer = 0;

  void LearnInterval(const Record& record) {
    constexpr int64_t kUnit = 100;
    Payload in(record);
    const auto [source, now, before] = in.Read<std::array<uint32_t, 3>>();
    const int64_t scale = source == kTimer ? kUnit : 1;
    if (record.hook == Hook::kIntervalSet && before != 0 && intervals_.Find(source, 0) == nullptr) {
      intervals_.Begin(source, 0) = before * scale;
    }
    if (now != 0) intervals_.Begin(source, record.ticks) = now * scale;
    if (std::string name = in.WideText(); !name.empty()) source_names_[source] = std::move(name);
  }

  void AddSample(const Record& record) {
    const Sample sample = ReadSample(record);
    if (sample.idle) return;
    const bool timed = record.hook == Hook::kSample;
    const uint32_t source = timed ? kTimer : sample.count_or_source;
    if (kinds_.size() > kMaxEventKinds)
      Fail("there are more than the limit of {} counters", kMaxEventKinds);
    const auto [kind, added] = kinds_.try_emplace({record.hook, source});
    if (added) {
      std::string name =
          source_names_.try_emplace(source, fmt::format("PmcInterrupt{}", source)).first->second;
      kind->second = context_.builder.AddKind(
          {timed ? std::string(kProfileEvent) : name,
           {{std::string(kPeriodField), timed ? FieldType::kDuration : FieldType::kNumber}}});
    }
    const int64_t* interval = intervals_.Find(source, record.ticks);
    const int64_t period = interval != nullptr ? *interval : (timed ? kMillisecond : 1);
    const ThreadId thread = context_.ThreadOf(record, sample.tid);
    context_.builder.AddEvent(kind->second, {context_.TimeOf(record),
                                             thread,
                                             context_.stacks.Intern(record, thread, sample.ip),
                                             record.cpu,
                                             {&period, 1}});
  }

  void Add(const Record& record, const Simple& simple) {
    uint32_t tid = context_.stacks.ThreadOf(record);
    if (tid == kNoTask && simple.needs_stack) return;
    if (tid == kNoTask) tid = record.tid;
    if (tid == kNoTask) tid = running_.try_emplace(record.cpu, kNoTask).first->second;
    Payload in(record);
    std::array<int64_t, 2> values{};
    std::optional<uint64_t> ip;
    if (simple.layout == Layout::kRoutine) {
      values[0] = static_cast<int64_t>(
          context_.trace.Length(record.ticks - std::min(in.U64(), record.ticks)));
    } else if (simple.layout != Layout::kBare) {
      values[0] = static_cast<int64_t>(simple.layout == Layout::kStatus ? in.U32() : in.Pointer());
    }
    if (simple.layout == Layout::kRegion) values[1] = static_cast<int64_t>(in.Pointer());
    if (simple.layout == Layout::kFault || simple.layout == Layout::kRoutine) ip = in.Pointer();
    const auto [kind, added] = kinds_.try_emplace({record.hook, 0});
    if (added)
      kind->second =
          FindOrAddKind(context_.builder, {std::string(simple.name), FieldsOf(simple.layout)});
    const ThreadId thread = context_.ThreadOf(record, tid);
    context_.builder.AddEvent(
        kind->second, {context_.TimeOf(record), thread, context_.stacks.Intern(record, thread, ip),
                       record.cpu, values});
  }

  Context& context_;
  absl::flat_hash_map<std::pair<Hook, uint32_t>, KindId> kinds_;
  History<int64_t> intervals_;  // By source.
  std::map<uint32_t, std::string> source_names_;
  absl::flat_hash_map<uint16_t, uint32_t> running_;  // By CPU.
};

}  // namespace

std::unique_ptr<EventReader> SimpleEvents(Context& context) {
  return std::make_unique<SimpleReader>(context);
}

}  // namespace cairn::etl
