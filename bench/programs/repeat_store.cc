// Usage: repeat_store SOURCE TARGET HOURS
// Fills a store with the source's segments, over and over, for so many hours before 2027.
#include <fmt/core.h>

#include "agent/store_writer.h"
#include "analysis/transform/trim.h"
#include "base/byte_writer.h"
#include "profile/facts.h"
#include "profile/reader.h"
#include "profile/writer.h"

namespace cairn {
namespace {

void Repeat(const std::string& source, const std::string& target, uint64_t hours) {
  std::vector<SegmentPart> parts;
  for (const std::string& hour : ListStoreHours(source)) {
    for (const StoredSegment& segment : ListStoreHour(source, hour))
      parts.push_back(Trim(ReadCairnFiles({source + "/" + segment.Path()}), {}).TakePart());
  }
  constexpr Nanoseconds kEnd = 1'798'761'600 * kSecond;
  constexpr Nanoseconds kLength = 10 * kSecond;
  const uint64_t count = hours * 360;
  StoreWriter store(target, UINT64_MAX);
  for (uint64_t left = count; left > 0; --left) {
    const DatedSpan span{kEnd - left * kLength, kLength};
    SegmentPart part = parts.at(left % parts.size());
    part.facts.emplace_back(facts::kStarted, std::to_string(span.start));
    ByteWriter bytes;
    ProfileWriter writer([&](Bytes more) { bytes.Append(more); });
    writer.Write(std::move(part));
    writer.Finish();
    store.Add(StoredSegment::Covering(span, count - left + 1), bytes.bytes());
  }
}

}  // namespace
}  // namespace cairn

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  cairn::Repeat(argv[1], argv[2], std::stoull(argv[3]));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
