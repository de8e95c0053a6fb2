#include "formats/sysprof/capture.h"

#include <algorithm>

#include "base/error.h"
#include "formats/unpack.h"

namespace cairn::sysprof {
namespace {

constexpr size_t kFileHeaderBytes = 256;

struct RecordHeader {
  uint16_t size;
  int16_t cpu;
  int32_t pid;
  int64_t time;
  uint8_t type;
  std::array<uint8_t, 7> padding;
};

std::string_view TakePadded(ByteReader& in, size_t size) {
  const std::string_view text = AsText(in.Take(size));
  return text.substr(0, text.find('\0'));
}

}  // namespace

Capture::Capture(Bytes bytes) {
  constexpr size_t kDateBytes = 64;
  constexpr size_t kMaxRecords = 100'000'000;
  ByteReader header(bytes, "the header");
  header.Take(sizeof(uint32_t));
  const auto [version, flags, unused, unused_too] = header.Read<std::array<uint8_t, 4>>();
  if (version != 1) Fail("it has version {} at offset 4, and only version 1 is read", version);
  if ((flags & 1) == 0) Fail("it is from a big-endian machine, which Cairn does not read");
  date = TakePadded(header, kDateBytes);
  start = header.Read<int64_t>();
  end = header.Read<int64_t>();
  header.Seek(kFileHeaderBytes);

  ByteReader in(bytes, "a record");
  for (in.Seek(kFileHeaderBytes); !in.done();) {
    cut_short = in.remaining() < sizeof(RecordHeader);
    if (cut_short) break;
    const size_t offset = in.offset();
    const auto record = in.Read<RecordHeader>();
    // A writer that was killed may leave zeros.
    cut_short = record.size == 0 || record.size > sizeof record + in.remaining();
    if (cut_short) break;
    if (record.size < sizeof record) {
      Fail("the record at offset {} has the size {}, less than its own header", offset,
           record.size);
    }
    if (records.size() == kMaxRecords)
      Fail("it has more than the limit of {} records", kMaxRecords);
    Add({record.time, record.pid, record.cpu, record.type, in.Slice(record.size - sizeof record)});
  }
  std::ranges::stable_sort(records, {}, &Record::time);
}

void Capture::Add(Record record) {
  constexpr size_t kPathBytes = 256;
  ByteReader& in = record.body;
  switch (record.type) {
    case kSample:
    case kMap:
    case kProcess:
    case kFork: records.push_back(record); break;
    case kJitMap:
      for (auto count = in.Read<uint32_t>(); count > 0; --count) {
        const auto address = in.Read<uint64_t>();
        generated_names[address] = in.CString();
      }
      break;
    case kFileChunk: {
      const auto [is_last, size] = in.Read<std::array<uint16_t, 2>>();
      const std::string_view path = TakePadded(in, kPathBytes);
      chunks_[path].push_back(in.Take(size));
      break;
    }
    case kAllocation: ++allocations; break;
    default: unknown_records += record.type == 0 || record.type > kLastKnownType ? 1 : 0;
  }
}

std::string Capture::File(const std::string& path) const {
  auto found = chunks_.find(path);
  if (found == chunks_.end()) found = chunks_.find(path + ".gz");
  if (found == chunks_.end()) return "";
  std::string content;
  for (const Bytes chunk : found->second) content += AsText(chunk);
  if (found->first == path || !IsPacked(AsBytes(content))) return content;
  return Unpack(AsBytes(content), [](Bytes) { return false; }).content;
}

}  // namespace cairn::sysprof
