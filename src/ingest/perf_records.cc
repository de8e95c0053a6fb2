#include "ingest/perf_records.h"

#include <absl/strings/escaping.h>
#include <sys/mman.h>

#include <bit>

namespace cairn {
namespace {

constexpr const char* kWhat = "a perf record";
constexpr auto kDeferredContext = static_cast<uint64_t>(-640);

TaskId ReadTask(ByteReader& in) { return {in.Read<uint32_t>(), in.Read<uint32_t>()}; }

void ReadChain(ByteReader& in, PerfSample& sample) {
  std::vector<uint64_t>* part = nullptr;
  for (auto count = in.Read<uint64_t>(); count > 0; --count) {
    const auto entry = in.Read<uint64_t>();
    if (entry < PERF_CONTEXT_MAX) {
      if (part != nullptr) part->push_back(entry);
    } else if (entry == kDeferredContext && count > 1) {
      sample.cookie = in.Read<uint64_t>();
      --count;
    } else if (entry == PERF_CONTEXT_KERNEL) {
      part = &sample.kernel_chain;
    } else {
      part = entry == PERF_CONTEXT_USER ? &sample.user_chain : nullptr;
    }
  }
}

std::optional<MapRecord> ReadMapping(ByteReader& in, const perf_event_header& header) {
  MapRecord map{.pid = ReadTask(in).pid};
  map.range.start = ProcessAddress(in.Read<uint64_t>());
  map.range.end = map.range.start + in.Read<uint64_t>();
  map.offset = FileOffset(in.Read<uint64_t>());
  if (header.type == PERF_RECORD_MMAP2) {
    ByteReader file = in.Slice(3 * sizeof(uint64_t));
    if ((header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
      const auto size = static_cast<uint8_t>(file.Read<uint32_t>());
      map.build_id = absl::BytesToHexString(std::string(AsText(file.Take(size))));
    } else {
      map.device = file.Read<uint64_t>();
      map.inode = file.Read<uint64_t>();
    }
    in.Take(2 * sizeof(uint32_t));  // Protection and flags.
  }
  map.path = in.CString();
  const bool in_user_code =
      (header.misc & PERF_RECORD_MISC_MMAP_DATA) == 0 &&
      (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL;
  return in_user_code ? std::optional(std::move(map)) : std::nullopt;
}

}  // namespace

ByteReader PerfRecordReader::Trailer(Bytes record) const {
  constexpr uint64_t kFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                               PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
  ByteReader in(record, kWhat);
  in.Seek(record.size() - std::popcount(attributes_.sample_type & kFields) * sizeof(uint64_t));
  return in;
}

TaskId PerfRecordReader::TaskOf(Bytes record) const {
  if (attributes_.sample_id_all == 0 || !Has(PERF_SAMPLE_TID)) return {};
  ByteReader in = Trailer(record);
  return ReadTask(in);
}

Nanoseconds PerfRecordReader::TimeOf(Bytes record) const {
  ByteReader in(record, kWhat);
  const bool is_sample = in.Read<perf_event_header>().type == PERF_RECORD_SAMPLE;
  if (!Has(PERF_SAMPLE_TIME) || (!is_sample && attributes_.sample_id_all == 0)) return 0;
  if (!is_sample) in = Trailer(record);
  const uint64_t before =
      PERF_SAMPLE_TID | (is_sample ? PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP : 0);
  in.Take(std::popcount(attributes_.sample_type & before) * sizeof(uint64_t));
  return in.Read<uint64_t>();
}

Bytes PerfRecordReader::ReadCounters(ByteReader& in) const {
  const uint64_t format = attributes_.read_format;
  constexpr uint64_t kFormatLost = 1 << 4;
  const size_t times =
      std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
  const size_t each = 1 + std::popcount(format & (PERF_FORMAT_ID | kFormatLost));
  const uint64_t count = (format & PERF_FORMAT_GROUP) != 0 ? in.Read<uint64_t>() : 1;
  in.Take(times * sizeof(uint64_t));
  return in.Take(std::min<uint64_t>(count, UINT16_MAX) * each * sizeof(uint64_t));
}

void PerfRecordReader::ReadUserState(ByteReader& in, PerfSample& sample) const {
  if (Has(PERF_SAMPLE_REGS_USER)) sample.register_abi = in.Read<uint64_t>();
  const uint64_t mask =
      sample.register_abi != PERF_SAMPLE_REGS_ABI_NONE ? attributes_.sample_regs_user : 0;
  for (uint64_t rest = mask; rest != 0; rest &= rest - 1) {
    const size_t index = std::countr_zero(rest);
    const auto value = in.Read<uint64_t>();
    const std::span<const Register> order = architecture_->perf_registers;
    if (index < order.size() && order[index] != kNoRegister)
      sample.registers.Set(order[index], value);
  }
  const std::optional<uint64_t> pc = sample.registers.Get(architecture_->pc);
  if (sample.register_abi == PERF_SAMPLE_REGS_ABI_32 && sample.user_chain.empty() && pc) {
    sample.user_chain.push_back(*pc);
  }
  sample.stack_was_copied = Has(PERF_SAMPLE_STACK_USER);
  if (!sample.stack_was_copied) return;
  sample.stack = in.Take(in.Read<uint64_t>());
  if (sample.stack.empty()) return;
  sample.stack = sample.stack.first(std::min(in.Read<uint64_t>(), sample.stack.size()));
}

void PerfRecordReader::ReadSample(Bytes record, PerfSample& sample) const {
  ByteReader in(record, kWhat);
  const auto header = in.Read<perf_event_header>();
  const auto field = [&](uint64_t bit, uint64_t otherwise) {
    return Has(bit) ? in.Read<uint64_t>() : otherwise;
  };
  sample = {.id = field(PERF_SAMPLE_IDENTIFIER, 0), .ip = field(PERF_SAMPLE_IP, 0)};
  if (Has(PERF_SAMPLE_TID)) sample.task = ReadTask(in);
  sample.time = field(PERF_SAMPLE_TIME, 0);
  sample.address = field(PERF_SAMPLE_ADDR, 0);
  sample.id = field(PERF_SAMPLE_ID, sample.id);
  field(PERF_SAMPLE_STREAM_ID, 0);
  sample.cpu = static_cast<uint32_t>(field(PERF_SAMPLE_CPU, kNoCpu));
  sample.period = field(PERF_SAMPLE_PERIOD, attributes_.freq != 0 ? 1 : attributes_.sample_period);
  if (Has(PERF_SAMPLE_READ)) sample.counters = ReadCounters(in);
  if (Has(PERF_SAMPLE_CALLCHAIN)) ReadChain(in, sample);
  if (Has(PERF_SAMPLE_IP) && sample.kernel_chain.empty() && sample.user_chain.empty()) {
    const bool in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    (in_kernel ? sample.kernel_chain : sample.user_chain).push_back(sample.ip);
  }
  if (Has(PERF_SAMPLE_RAW)) sample.raw = in.Take(in.Read<uint32_t>());
  if (Has(PERF_SAMPLE_BRANCH_STACK)) {
    const uint64_t count = std::min<uint64_t>(in.Read<uint64_t>(), UINT16_MAX);
    const bool indexed = (attributes_.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0;
    in.Take(count * sizeof(perf_branch_entry) + (indexed ? sizeof(uint64_t) : 0));
    constexpr uint64_t kBranchCounters = 1 << 19;
    if ((attributes_.branch_sample_type & kBranchCounters) != 0) in.Take(count * sizeof(uint64_t));
  }
  ReadUserState(in, sample);
}

std::optional<MapRecord> PerfRecordReader::MappingOf(Bytes record) const {
  ByteReader in(record, kWhat);
  const auto header = in.Read<perf_event_header>();
  std::optional<MapRecord> map = ReadMapping(in, header);
  if (map) map->time = TimeOf(record);
  return map;
}

bool PerfRecordReader::ForwardTaskRecord(Bytes record, Ingest& ingest) const {
  ByteReader in(record, kWhat);
  const auto header = in.Read<perf_event_header>();
  switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      if (const std::optional<MapRecord> map = MappingOf(record)) ingest.Add(*map);
      return true;
    case PERF_RECORD_COMM:
      ingest.Add(NameRecord{TimeOf(record), ReadTask(in), std::string(in.CString()),
                            (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0});
      return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      const auto [pid, parent_pid, tid, parent_tid] = in.Read<std::array<uint32_t, 4>>();
      if (header.type == PERF_RECORD_FORK) {
        ingest.Add(ForkRecord{TimeOf(record), {pid, tid}, {parent_pid, parent_tid}});
      } else {
        ingest.Add(ExitRecord{TimeOf(record), {pid, tid}});
      }
      return true;
    }
    default: return false;
  }
}

std::optional<PerfLoss> ReadPerfLoss(Bytes record) {
  ByteReader in(record, kWhat);
  if (in.Read<perf_event_header>().type != PERF_RECORD_LOST) return std::nullopt;
  return in.Read<PerfLoss>();
}

StackRecord StackRecordOf(const PerfSample& sample, const Architecture& architecture,
                          std::optional<StackCopy>& copy) {
  StackRecord record{sample.time, sample.task, StackEnd::kNoUserStack, sample.kernel_chain};
  const bool has_registers = sample.register_abi == PERF_SAMPLE_REGS_ABI_64;
  if (sample.register_abi == PERF_SAMPLE_REGS_ABI_32 && !sample.user_chain.empty()) {
    record.user = CallChain{sample.user_chain, StackEnd::kUnsupportedAbi};
  } else if (!sample.stack_was_copied && !sample.user_chain.empty()) {
    record.user = CallChain{sample.user_chain};
  } else if (has_registers && (sample.kernel_chain.empty() || !sample.stack.empty())) {
    // In execve and exit the registers outlive the memory, and the copy is empty.
    const ProcessAddress sp(sample.registers.Get(architecture.sp).value_or(0));
    copy.emplace(std::vector<StackCopy::Piece>{{sp, sample.stack}}, true);
    record.user = HandOver{sample.registers, &*copy};
  }
  return record;
}

}  // namespace cairn
