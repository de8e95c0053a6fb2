#include "formats/perf/samples.h"

#include "formats/input.h"
#include "formats/perf/record_types.h"

namespace cairn::perf {
namespace {

constexpr uint64_t kFormatLost = 1 << 4;

}  // namespace

Samples::Source Samples::Describe(const EventDescription& event) {
  const perf_event_attr& attributes = event.attributes;
  Source source{{attributes, architecture_ != nullptr ? *architecture_ : HostArchitecture()}};
  if (NameOf(attributes) == "dummy") return source;
  std::string name = event.name;
  if (const auto format = header_.tracepoints.find(attributes.config);
      attributes.type == PERF_TYPE_TRACEPOINT && format != header_.tracepoints.end()) {
    name = format->second.name;
    source.fields = format->second.fields;
  }
  EventKind kind{names_.Of(name.empty() ? NameOf(attributes) : name)};
  for (const TracepointField& field : source.fields) AddForeignField(field, kind);
  const bool is_clock = IsClock(NameOf(attributes));
  if (source.fields.empty()) {
    kind.fields = {
        {std::string(kPeriodField), is_clock ? FieldType::kDuration : FieldType::kNumber}};
    if (kind.name == kProfileEvent && !is_clock && attributes.freq != 0 &&
        attributes.sample_freq != 0) {
      source.cpu_time = static_cast<int64_t>(kSecond / attributes.sample_freq);
      kind.fields.push_back({std::string(kCpuField), FieldType::kDuration});
    }
    source.has_address =
        (attributes.sample_type & PERF_SAMPLE_ADDR) != 0 && kind.name != kProfileEvent;
    if (source.has_address) kind.fields.push_back({"address", FieldType::kAddress});
  }
  source.kind = FindOrAddKind(ingest_.builder(), std::move(kind));
  return source;
}

const Samples::Source& Samples::SourceOf(size_t event) {
  while (sources_.size() < header_.events.size()) {
    sources_.push_back(Describe(header_.events[sources_.size()]));
  }
  return sources_[event];
}

void Samples::AddSample(Bytes record, size_t event) {
  SourceOf(event).reader.ReadSample(record, sample_);
  if (!start_) ingest_.SetStart(start_.emplace(sample_.time));
  const perf_event_attr& attributes = header_.events[event].attributes;
  if ((attributes.sample_type & PERF_SAMPLE_PERIOD) == 0 && attributes.freq != 0 &&
      attributes.sample_freq != 0 && IsClock(NameOf(attributes))) {
    sample_.period = kSecond / attributes.sample_freq;
  }
  Add(event);
  constexpr uint64_t kGroupWithIds = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
  if (!sample_.counters.empty() && (attributes.read_format & kGroupWithIds) == kGroupWithIds) {
    AddGroupMembers(event);
  }
}

// With `-e '{a,b}:S'` only the leader samples, and reads the others' counters as it does.
void Samples::AddGroupMembers(size_t leader) {
  const bool has_lost = (header_.events[leader].attributes.read_format & kFormatLost) != 0;
  for (ByteReader in(sample_.counters, "a group's counters"); !in.done();) {
    const auto [value, id] = in.Read<std::array<uint64_t, 2>>();
    if (has_lost) in.Take(sizeof(uint64_t));
    sample_.period = value - std::exchange(counters_[id], value);
    const size_t member = header_.EventWithId(id).value_or(leader);
    if (member != leader && sample_.period != 0 && SourceOf(member).fields.empty()) Add(member);
  }
}

void Samples::Add(size_t event) {
  const Source& source = SourceOf(event);
  if (!source.kind) return;
  values_.clear();
  for (const TracepointField& field : source.fields) {
    values_.push_back(field.IsText() ? ingest_.builder().String(field.Text(sample_.raw))
                                     : field.Number(sample_.raw));
  }
  if (source.fields.empty()) values_.push_back(static_cast<int64_t>(sample_.period));
  if (source.cpu_time != 0) values_.push_back(source.cpu_time);
  if (source.has_address) values_.push_back(static_cast<int64_t>(sample_.address));
  if (sample_.cookie && sample_.stack.empty()) {
    pending_[sample_.task.tid].push_back({sample_, event, values_});
  } else {
    Emit(sample_, event, values_);
  }
}

void Samples::Emit(const PerfSample& sample, size_t event, std::span<const int64_t> values) {
  const perf_event_attr& attributes = header_.events[event].attributes;
  std::optional<StackCopy> copy;
  StackRecord record =
      StackRecordOf(sample, architecture_ != nullptr ? *architecture_ : HostArchitecture(), copy);
  const bool walkable = architecture_ != nullptr && sample.register_abi == PERF_SAMPLE_REGS_ABI_64;
  if (!sample.stack.empty() && !walkable) {
    record.user = CallChain{sample.user_chain, StackEnd::kUnsupportedAbi};
  } else if (!copy && (!sample.user_chain.empty() || sample.cookie)) {
    // Whether a chain is whole is for `doctor` to judge, as with any other tool's stacks.
    record.user = CallChain{sample.user_chain,
                            sample.user_chain.empty() ? StackEnd::kCutElsewhere : StackEnd::kRoot};
  }
  const bool has_chain =
      (attributes.sample_type & PERF_SAMPLE_CALLCHAIN) != 0 || !sample.counters.empty();
  if (!has_chain && !sample.stack_was_copied) {
    record.user = CallChain{sample.user_chain, StackEnd::kNotWalked};
  }
  ingest_.AddEvent(*sources_[event].kind, record, sample.cpu, values);
}

// The kernel walks the user stack once, on its way back, for all samples with this cookie.
void Samples::AddDeferredChain(Bytes record, size_t event) {
  ByteReader in = BodyOf(record);
  const auto cookie = in.Read<uint64_t>();
  std::vector<uint64_t> chain;
  for (auto count = in.Read<uint64_t>(); count > 0; --count) {
    if (const auto entry = in.Read<uint64_t>(); entry < PERF_CONTEXT_MAX) chain.push_back(entry);
  }
  const auto waiting = pending_.find(ReaderOf(event).TaskOf(record).tid);
  if (waiting == pending_.end()) return;
  for (Pending& pending : waiting->second) {
    if (pending.sample.cookie == cookie) pending.sample.user_chain = chain;
  }
  Settle(waiting->first);
}

void Samples::Settle(uint32_t tid) {
  const auto waiting = pending_.extract(tid);
  if (!waiting) return;
  for (const Pending& pending : waiting.mapped())
    Emit(pending.sample, pending.event, pending.values);
}

void Samples::AddLoss(Bytes record, size_t event) {
  const Nanoseconds time = ReaderOf(event).TimeOf(record);
  const std::optional<PerfLoss> loss = ReadPerfLoss(record);
  const uint64_t count = loss ? loss->count : BodyOf(record).Read<uint64_t>();
  // At its end, perf sums up the losses that the kernel has already reported one by one.
  if (!loss && time == 0 && (header_.events[event].attributes.read_format & kFormatLost) != 0) {
    lost_in_summary_ += count;
    return;
  }
  if (loss) event = header_.EventWithId(loss->id).value_or(event);
  if (ingest_.builder().profile().events.empty()) return;
  ingest_.AddLoss(SourceOf(event).kind.value_or(0), start_ ? time : 0, count);
  lost_ += count;
}

void Samples::Finish() {
  if (!header_.events.empty()) SourceOf(0);
  while (!pending_.empty()) Settle(pending_.begin()->first);
  if (lost_in_summary_ > lost_ && !ingest_.builder().profile().events.empty()) {
    ingest_.AddLoss(0, 0, lost_in_summary_ - lost_);
  }
}

}  // namespace cairn::perf
