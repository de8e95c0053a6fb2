#include "formats/perf/record_stream.h"

#include <queue>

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

RecordStream::RecordStream(const Input& input, std::span<const Input> others, Header& header,
                           Deliver deliver)
    : header_(header), deliver_(std::move(deliver)) {
  files_.push_back({input, "", header.records_start, header.records_end});
  for (const Input& other : others) {
    files_.push_back({other, fmt::format("data.{}", files_.size() - 1), 0, other.bytes.size()});
  }
  place_.file = &files_.front();
}

void RecordStream::Run() {
  try {
    for (bool more = true; more;) more = Step(files_.front());
    MergeOthers();
    FlushUpTo(kEndOfTime);
  } catch (const Error& error) {
    const std::string& name = place_.file->name;
    Fail("the record at offset {}{}{}: {}", place_.offset, name.empty() ? "" : " of ", name,
         error.what());
  }
}

bool RecordStream::Step(File& file) {
  const auto finish = [&](bool cut_short) {
    if (cut_short || !file.partial.empty()) cut_short_at_ = file.input.bytes.size();
    file.zstd.reset();
    return false;
  };
  if (file.next >= file.end) return finish(false);
  place_ = {&file, file.next};
  const Bytes rest = file.input.bytes.first(file.end).subspan(file.next);
  if (IsPerfMessage(rest)) {
    file.next += std::min(AsText(rest).find('\n'), rest.size()) + 1;
    return true;
  }
  // A file system may leave zeros where a crash kept it from writing.
  if (header_.cut_short && rest.size() >= sizeof(uint64_t) && HeaderOf(rest).size == 0) {
    return finish(false);
  }
  const std::optional<Bytes> record = FirstRecord(rest);
  if (!record || ExtraBytes(*record) > rest.size() - record->size()) return finish(true);
  const Bytes extra = rest.subspan(record->size(), ExtraBytes(*record));
  file.next += record->size() + extra.size();
  read_bytes_ += record->size() + extra.size();
  Touched(record->size());
  Take(*record, extra, /*unpacked=*/false);
  return true;
}

// Each file is one CPU's, and so in time order. Reading on in the one that lags keeps the queue
// short.
void RecordStream::MergeOthers() {
  constexpr size_t kLeastFlush = 4096;
  using Lag = std::pair<Nanoseconds, size_t>;
  std::priority_queue<Lag, std::vector<Lag>, std::greater<>> lags;
  for (size_t index = 1; index < files_.size(); ++index) lags.emplace(0, index);
  while (!lags.empty()) {
    const auto [settled, index] = lags.top();
    lags.pop();
    if (queue_.size() > flush_size_ + kLeastFlush) FlushUpTo(settled);
    if (Step(files_[index])) lags.emplace(files_[index].latest, index);
  }
}

void RecordStream::Take(Bytes record, Bytes extra, bool unpacked) {
  const uint32_t type = HeaderOf(record).type;
  if (type > 0 && type <= kDeferredChain) {
    Queue(record, unpacked);
  } else if (type == kFinishedRound) {
    // Each round reads every CPU's buffer, so nothing older than the round before can follow.
    const Nanoseconds settled = std::exchange(latest_of_last_round_, place_.file->latest);
    if (files_.size() == 1 && queue_.size() > flush_size_) FlushUpTo(settled);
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
  File& file = *place_.file;
  if (!file.zstd) file.zstd.emplace();
  file.zstd->Add(packed, [&](Bytes more) {
    if ((unpacked_bytes_ += more.size()) > kFreeBytes + kMaxRatio * read_bytes_ ||
        unpacked_records_ > kFreeRecords + read_bytes_) {
      Fail("it expands past the limit of {} times its size, or of one record a byte", kMaxRatio);
    }
    file.partial.insert(file.partial.end(), more.begin(), more.end());
    Bytes rest = file.partial;
    for (; const std::optional<Bytes> record = FirstRecord(rest); ++unpacked_records_) {
      Take(*record, {}, /*unpacked=*/true);
      rest = rest.subspan(record->size());
    }
    file.partial.erase(file.partial.begin(), file.partial.end() - std::ssize(rest));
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
  Queued& queued = queue_.emplace_back(reader.TimeOf(record), record, *event, place_);
  place_.file->latest = std::max(place_.file->latest, queued.time);
  if (!unpacked) return;
  queued.copy.assign(record.begin(), record.end());
  queued.record = queued.copy;
  if ((copied_bytes_ += record.size()) > kMaxCopiedBytes) FlushUpTo(kEndOfTime);
}

void RecordStream::FlushUpTo(Nanoseconds time) {
  std::ranges::stable_sort(queue_, {}, &Queued::time);
  const Place resume = place_;
  auto next = queue_.begin();
  for (; next != queue_.end() && next->time <= time; ++next) {
    place_ = next->place;
    deliver_(next->record, next->event);
    copied_bytes_ -= next->copy.size();
    Touched(next->record.size());
  }
  place_ = resume;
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
  for (const File& file : files_) file.input.Release();
}

}  // namespace cairn::perf
