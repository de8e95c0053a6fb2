#include "formats/etl/trace.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/etl/decompress.h"
#include "formats/etl/reader.h"
#include "formats/unpack.h"

namespace cairn {
namespace etl {
namespace {

struct BufferHeader {
  uint32_t size;
  uint32_t unpacked_size;
  std::array<uint8_t, 32> unused;
  uint16_t cpu;
  uint16_t logger;
  uint32_t state;
  uint32_t filled;
  uint16_t flags;
  uint16_t type;
  std::array<uint8_t, 16> reference_time;
};
constexpr uint16_t kWideCpu = 0x20;
constexpr uint16_t kCompressed = 0x40;
constexpr uint32_t kMaxBufferBytes = 64 << 20;
constexpr uint8_t kTraceMark = 0xc0;
constexpr uint32_t kCircularMode = 2;

// The forms of a record's header, for 32 and 64 bits.
enum Form : uint8_t {
  kSystem32 = 1,
  kSystem64 = 2,
  kCompact32 = 3,
  kCompact64 = 4,
  kClassic32 = 10,
  kInstance32 = 11,
  kPerfInfo32 = 16,
  kPerfInfo64 = 17,
  kManifest32 = 18,
  kManifest64 = 19,
  kClassic64 = 20,
  kInstance64 = 21,
};

struct RecordStart {
  uint16_t size_or_version;
  Form form;
  uint8_t mark;
  uint16_t size_or_flags;
  uint16_t hook_or_version;

  bool from_kernel() const {
    return mark == kTraceMark && (form <= kCompact64 || form == kPerfInfo32 || form == kPerfInfo64);
  }
  size_t size() const { return from_kernel() ? size_or_flags : size_or_version; }
};

struct Guid {
  uint32_t first;
  uint16_t second;
  uint16_t third;
  std::array<uint8_t, 8> rest;

  bool operator==(const Guid&) const = default;
};
constexpr Guid kHeap{0x222962ab, 0x6180, 0x4b88, {0xa8, 0x25, 0x34, 0x6b, 0x75, 0xf2, 0xa2, 0x4a}};
constexpr Guid kImageIds{
    0xb3e675d7, 0x2554, 0x4f18, {0x83, 0x0b, 0x27, 0x62, 0x73, 0x25, 0x60, 0xde}};
constexpr Guid kDotNet{
    0xe13c0d23, 0xccbc, 0x4e12, {0x93, 0x1b, 0xd9, 0xcc, 0x2e, 0xee, 0x27, 0xe4}};
constexpr Guid kDotNetRundown{
    0xa669021c, 0xc450, 0x4609, {0xa0, 0x35, 0x5a, 0xf5, 0x9a, 0xf4, 0xdf, 0x18}};

void ReadKernelHeader(const RecordStart& start, ByteReader& in, Record& record) {
  record.hook = static_cast<Hook>(start.hook_or_version);
  record.version = static_cast<uint8_t>(start.size_or_version);
  if (start.form <= kCompact64) {
    record.tid = in.Read<uint32_t>();
    record.pid = in.Read<uint32_t>();
  }
  record.ticks = in.Read<uint64_t>();
  const size_t cpu_times = start.form <= kSystem64 ? 1 : 0;
  const size_t counters = (start.size_or_version >> 8 & 7) + (start.size_or_version >> 15);
  in.Take((cpu_times + counters) * sizeof(uint64_t));
}

void ReadProviderHeader(const RecordStart& start, ByteReader& in, Record& record) {
  constexpr uint16_t kMethodLoad = 143;
  constexpr uint16_t kMethodAtEnd = 144;
  record.tid = in.Read<uint32_t>();
  record.pid = in.Read<uint32_t>();
  record.ticks = in.Read<uint64_t>();
  const auto provider = in.Read<Guid>();
  auto opcode = static_cast<uint8_t>(start.size_or_flags);
  if (start.form == kManifest32 || start.form == kManifest64) {
    ByteReader rest = in.Slice(40);
    const auto id = rest.Read<uint16_t>();
    opcode = rest.Take(4).back();
    for (bool more = (start.size_or_flags & 1) != 0; more;) {
      const auto [total, type, linked, size] = in.Read<std::array<uint16_t, 4>>();
      in.Take(std::min<size_t>((size + 7) & ~7, in.remaining()));
      more = (linked & 1) != 0;
    }
    if ((provider == kDotNet || provider == kDotNetRundown) &&
        (id == kMethodLoad || id == kMethodAtEnd)) {
      record.hook = Hook::kManagedMethod;
      // It is known to have begun at its time only if this is its load.
      record.version = provider == kDotNet && id == kMethodLoad ? 1 : 0;
    }
  } else {
    in.Take(start.form == kInstance32 || start.form == kInstance64 ? 32 : 8);
  }
  if (provider == kHeap) record.hook = static_cast<Hook>(0x1000 | opcode);
  if (provider == kImageIds) record.hook = static_cast<Hook>(0x8000 | opcode);
}

}  // namespace

Trace::Trace(Bytes file) {
  uint64_t offset = 0;
  uint32_t buffers = 0;
  try {
    for (; offset < file.size() && !cut_short; ++buffers) {
      const Bytes rest = file.subspan(offset);
      cut_short = rest.size() < sizeof(BufferHeader);
      const uint32_t size = cut_short ? 0 : ByteReader(rest, "its size").Read<uint32_t>();
      // A file that was allocated in advance ends in zeros.
      if (size == 0) break;
      if (size < sizeof(BufferHeader) || size > kMaxBufferBytes) {
        Fail("its size of {} bytes is below its header's, or past the limit of {}", size,
             ByteSize(kMaxBufferBytes));
      }
      cut_short = size > rest.size();
      ReadBuffer(rest.first(std::min<size_t>(size, rest.size())), offset, file.size());
      offset += size;
    }
  } catch (const Error& error) {
    Fail("the buffer at offset {}: {}", offset, error.what());
  }
  if (ticks_per_second_ == 0)
    Fail("the header at offset {} is cut short, or has no clock", sizeof(BufferHeader));
  cut_short |= buffers < buffers_written_;
  ExpandCompactSwitches(records_, owned_);
  std::ranges::stable_sort(records_, {}, &Record::ticks);
}

void Trace::ReadBuffer(Bytes buffer, uint64_t offset, size_t file_size) {
  ByteReader in(buffer, "a record");
  const auto header = in.Read<BufferHeader>();
  if (offset == 0) compression_ = static_cast<uint16_t>(header.state);
  const Record common{.offset = offset,
                      .cpu = static_cast<uint16_t>(
                          (header.flags & kWideCpu) != 0 ? header.cpu : header.cpu & UINT8_MAX)};
  if ((header.flags & kCompressed) == 0) {
    const size_t filled = header.filled != 0 ? header.filled : header.unpacked_size;
    return ReadRecords(in.Slice(std::clamp(filled, sizeof header, buffer.size()) - sizeof header),
                       common, !cut_short);
  }
  if (cut_short || header.unpacked_size <= sizeof header) return;
  if (header.unpacked_size > kMaxBufferBytes)
    Fail("it expands past the limit of {}", ByteSize(kMaxBufferBytes));
  CheckExpansion(file_size, unpacked_bytes_ += header.unpacked_size);
  owned_.push_back(Decompress(static_cast<Compression>(compression_), in.Take(in.remaining()),
                              header.unpacked_size - sizeof header));
  ReadRecords({owned_.back(), "a record"}, common, /*whole=*/true);
}

void Trace::ReadRecords(ByteReader in, Record common, bool whole) {
  while (in.remaining() >= sizeof(RecordStart)) {
    const auto start = ByteReader(in).Read<RecordStart>();
    // The unused end of a buffer is filled with ones.
    if (start.mark == UINT8_MAX && start.size_or_version == UINT16_MAX) return;
    if (start.size() < sizeof start || start.size() > in.remaining()) {
      damaged_buffers += whole ? 1 : 0;
      return;
    }
    ByteReader body = in.Slice(start.size());
    in.Take(std::min(-start.size() % 8, in.remaining()));
    body.Take(sizeof start);
    Record record = common;
    const Form form = start.form;
    const bool narrow = form == kSystem32 || form == kCompact32 || form == kClassic32 ||
                        form == kInstance32 || form == kPerfInfo32 || form == kManifest32;
    record.pointer_bytes = narrow ? sizeof(uint32_t) : sizeof(uint64_t);
    if (start.from_kernel()) {
      ReadKernelHeader(start, body, record);
    } else if (start.mark == kTraceMark &&
               (narrow || (form >= kManifest64 && form <= kInstance64))) {
      ReadProviderHeader(start, body, record);
    }
    record.payload = body.Take(body.remaining());
    if (records_.empty() && record.hook == Hook::kFileHeader) ReadFileHeader(record);
    records_.push_back(record);
  }
}

void Trace::ReadFileHeader(const Record& record) {
  constexpr uint64_t kFileTimesPerSecond = 10'000'000;
  constexpr uint64_t kUnixEpoch = 11'644'473'600 * kFileTimesPerSecond;  // They count from 1601.
  constexpr size_t kTimeZoneBytes = 176;
  enum Clock : uint8_t { kCounter = 1, kFileTime = 2, kCycles = 3 };
  Payload in(record);
  const auto [buffer_bytes, version, build, cpus] = in.Read<std::array<uint32_t, 4>>();
  const uint64_t end = in.U64();
  const auto [resolution, most_bytes, mode, written, starts, pointer_bytes, lost, megahertz] =
      in.Read<std::array<uint32_t, 8>>();
  in.SkipPointers(2);
  in.Take(kTimeZoneBytes);
  const auto [boot, frequency, begin] = in.Read<std::array<uint64_t, 3>>();
  const uint32_t clock = in.U32();
  lost_buffers = in.U32();
  lost_events = lost;
  buffers_written_ = (mode & kCircularMode) != 0 ? 0 : written;
  start_ = record.ticks;
  ticks_per_second_ = clock == kCycles ? megahertz * uint64_t{1'000'000} : frequency;
  if (clock == kFileTime) ticks_per_second_ = kFileTimesPerSecond;
  if (begin != 0 && end > begin)
    duration = (end - begin) * (kSecond / kFileTimesPerSecond) & INT64_MAX;
  if (begin > kUnixEpoch && begin - kUnixEpoch < INT64_MAX / (kSecond / kFileTimesPerSecond))
    date = (begin - kUnixEpoch) * (kSecond / kFileTimesPerSecond);
  kernel = fmt::format("Windows {}.{}.{}", version & UINT8_MAX, version >> 8 & UINT8_MAX, build);
  machine = fmt::format("{}, {}", kernel, Counted(cpus, "CPU"));
}

Nanoseconds Trace::Length(uint64_t ticks) const {
  constexpr __uint128_t kLongest = INT64_MAX / 2;
  return static_cast<Nanoseconds>(
      std::min(__uint128_t{ticks} * kSecond / ticks_per_second_, kLongest));
}

void Trace::ForEach(absl::FunctionRef<void(const Record&)> visit) const {
  for (const Record& record : records_) {
    try {
      visit(record);
    } catch (const Error& error) {
      Fail("a record of type {:#06x} in the buffer at offset {}: {}", static_cast<int>(record.hook),
           record.offset, error.what());
    }
  }
}

}  // namespace etl

// There is no magic number, but the first record is always the file's header.
bool IsEtl(Bytes start) {
  if (start.size() < sizeof(etl::BufferHeader) + sizeof(etl::RecordStart)) return false;
  ByteReader in(start, "the header");
  const auto buffer = in.Read<etl::BufferHeader>();
  const auto first = in.Read<etl::RecordStart>();
  return buffer.size % 8 == 0 && buffer.size != 0 && first.mark == etl::kTraceMark &&
         (first.form == etl::kSystem32 || first.form == etl::kSystem64) &&
         first.hook_or_version == 0;
}

}  // namespace cairn
