#include "flight/window_file.h"

#include "analysis/transform/trim.h"
#include "capture/file_keeper.h"
#include "profile/reader.h"

namespace cairn {

RecordTotals WriteWindow(Window window, OutputFile& output) {
  const Profile held = ReadCairnFile(std::move(window.held), /*checked_bytes=*/UINT64_MAX);
  ProfileWriter writer([&](Bytes bytes) { output.Write(bytes); });
  WrittenTotals totals;
  const auto write = [&](ProfileBuilder& builder) {
    SegmentPart part = builder.TakePart();
    totals.Add(part, builder.profile());
    writer.Write(std::move(part));
  };
  ProfileBuilder rest = TrimToWindow(held, window.from, window.to, write);
  for (const auto& [key, sum] : window.sums) rest.SetFact(key, std::to_string(sum));
  write(rest);
  writer.Finish();
  output.Claim();
  return TotalsOf(totals, rest.profile(), output.size());
}

}  // namespace cairn
