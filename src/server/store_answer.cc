#include "formats/store.h"
#include "server/answers.h"

namespace cairn::answers {

Json Store(const std::string& folder) {
  std::vector<std::array<uint64_t, 2>> stretches;  // In seconds since 1970.
  for (const std::string& hour : ListStoreHours(folder)) {
    for (const StoredSegment& segment : ListStoreHour(folder, hour)) {
      const uint64_t from = segment.span.start / kSecond;
      const uint64_t to = (segment.span.start + segment.span.duration) / kSecond + 1;
      if (stretches.empty() || from > stretches.back()[1]) stretches.push_back({from, to});
      stretches.back()[1] = std::max(stretches.back()[1], to);
    }
  }
  return Json::Object(
      {{"stretches", ListOf(stretches, [](const auto& one) { return ListOf(one); })}});
}

}  // namespace cairn::answers
