// Usage: repeat_store SOURCE TARGET HOURS
// Fills a store with the source's segments, over and over, for so many hours before 2027.
#include <fmt/core.h>

#include "agent/store_writer.h"
#include "analysis/transform/trim.h"
#include "profile/facts.h"
#include "profile/reader.h"
#include "profile/writer.h"

int main(int argc, char** argv) try {
  using namespace cairn;
  if (argc != 4) return 2;
  const std::string source = argv[1];
  std::vector<SegmentPart> parts;
  for (const std::string& hour : ListStoreHours(source)) {
    for (const StoredSegment& segment : ListStoreHour(source, hour))
      parts.push_back(Trim(ReadCairnFiles({source + "/" + segment.Path()}), {}).TakePart());
  }
  constexpr Nanoseconds kEnd = 1'798'761'600 * kSecond;
  constexpr Nanoseconds kLength = 10 * kSecond;
  const uint64_t count = std::stoull(argv[3]) * 360;
  StoreWriter store(argv[2], UINT64_MAX);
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
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
