#include "formats/perf/record_stream.h"

#include "formats/perf/record_types.h"
#include "ingest/perf_records.h"

namespace cairn::perf {
namespace {

// Absent if the bytes end before the record does.
std::optional<Bytes> FirstRecord(Bytes bytes) {
  if (bytes.size() < sizeof(perf_event_header)) return std::nullopt;
  const size_t size = HeaderOf(bytes).size;
  if (size < sizeof(perf_event_header)) Fail("its size is {}, less than its own header", size);
  return size <= bytes.size() ? std::optional(bytes.first(size)) : std::nullopt;
}

// Two types are followed by data that their size leaves out.
uint64_t ExtraBytes(Bytes record) {
  if (HeaderOf(record).type == kTracingData) return BodyOf(record).Read<uint32_t>();
  return HeaderOf(record).type == kHardwareTrace ? BodyOf(record).Read<uint64_t>() : 0;
}

// perf prints its summary to the same place as a pipe's records, if the two are redirected
// together.
bool IsPerfMessage(Bytes rest) { return AsText(rest).starts_with("[ perf record:"); }

}  // namespace

void RecordStream::Run() {
  try {
    for (size_t next = header_.records_start; next < header_.records_end;) {
      const Bytes rest = input_.bytes.first(header_.records_end).subspan(offset_ = next);
      if (IsPerfMessage(rest)) {
        next += std::min(AsText(rest).find('\n'), rest.size()) + 1;
        continue;
      }
      // A file system may leave zeros where a crash kept it from writing.
      if (header_.cut_short && rest.size() >= sizeof(uint64_t) && HeaderOf(rest).size == 0) break;
      const std::optional<Bytes> record = FirstRecord(rest);
      cut_short_ = !record || ExtraBytes(*record) > rest.size() - record->size();
      if (cut_short_) break;
      const Bytes extra = rest.subspan(record->size(), ExtraBytes(*record));
      next += record->size() + extra.size();
      Touched(record->size());
      Take(*record, extra, /*unpacked=*/false);
    }
    cut_short_ |= !partial_.empty();
    FlushUpTo(kEndOfTime);
  } catch (const Error& error) {
    Fail("the record at offset {}: {}", offset_, error.what());
  }
}

void RecordStream::Take(Bytes record, Bytes extra, bool unpacked) {
  const uint32_t type = HeaderOf(record).type;
  if (type > 0 && type <= kDeferredChain) {
    Queue(record, unpacked);
  } else if (type == kFinishedRound) {
    // Each round reads every CPU's buffer, so nothing older than the round before can follow.
    const Nanoseconds settled = std::exchange(latest_of_last_round_, latest_);
    if (queue_.size() > flush_size_) FlushUpTo(settled);
  } else if (type == kCompressed || type == kCompressedAligned) {
    if (unpacked) Fail("it is compressed twice over");
    ByteReader in = BodyOf(record);
    Unpack(in.Take(type == kCompressed ? in.remaining() : in.Read<uint64_t>()));
  } else if (!header_.Take(record, extra)) {
    skipped_ += type < kFirstToolRecord || type > kLastToolRecord || type == kHardwareTrace ? 1 : 0;
  }
}

void RecordStream::Unpack(Bytes packed) {
  // Copies of a stack that hardly changes shrink far more than whole files do.
  constexpr uint64_t kMaxRatio = 5000;
  constexpr uint64_t kFreeBytes = 256 << 20;
  constexpr uint64_t kFreeRecords = 1 << 20;
  if (!zstd_) zstd_.emplace();
  zstd_->Add(packed, [&](Bytes more) {
    const uint64_t read = offset_ + packed.size();
    if ((unpacked_bytes_ += more.size()) > kFreeBytes + kMaxRatio * read ||
        unpacked_records_ > kFreeRecords + read) {
      Fail("it expands past the limit of {} times its size, or of one record a byte", kMaxRatio);
    }
    partial_.insert(partial_.end(), more.begin(), more.end());
    Bytes rest = partial_;
    for (; const std::optional<Bytes> record = FirstRecord(rest); ++unpacked_records_) {
      Take(*record, {}, /*unpacked=*/true);
      rest = rest.subspan(record->size());
    }
    partial_.erase(partial_.begin(), partial_.end() - std::ssize(rest));
  });
}

void RecordStream::Queue(Bytes record, bool unpacked) {
  constexpr size_t kMaxCopiedBytes = size_t{1} << 30;
  const std::optional<size_t> event = header_.EventOf(record);
  if (!event) {
    ++skipped_;
    return;
  }
  const PerfRecordReader reader(header_.events[*event].attributes, HostArchitecture());
  Queued& queued = queue_.emplace_back(reader.TimeOf(record), record, *event, offset_);
  latest_ = std::max(latest_, queued.time);
  if (!unpacked) return;
  queued.copy.assign(record.begin(), record.end());
  queued.record = queued.copy;
  if ((copied_bytes_ += record.size()) > kMaxCopiedBytes) FlushUpTo(kEndOfTime);
}

void RecordStream::FlushUpTo(Nanoseconds time) {
  std::ranges::stable_sort(queue_, {}, &Queued::time);
  const size_t resume = offset_;
  auto next = queue_.begin();
  for (; next != queue_.end() && next->time <= time; ++next) {
    offset_ = next->offset;
    deliver_(next->record, next->event);
    copied_bytes_ -= next->copy.size();
    Touched(next->record.size());
  }
  offset_ = resume;
  // Rounds that settle little must not each pay for sorting a long queue.
  const bool slow = next - queue_.begin() < std::ssize(queue_) / 4;
  queue_.erase(queue_.begin(), next);
  flush_size_ = slow ? queue_.size() * 3 / 2 : 0;
}

// Keeps the file's pages from adding up in this process's memory.
void RecordStream::Touched(size_t bytes) {
  constexpr size_t kMostResident = 16 << 20;
  if ((touched_bytes_ += bytes) < kMostResident) return;
  touched_bytes_ = 0;
  input_.Release();
}

}  // namespace cairn::perf
