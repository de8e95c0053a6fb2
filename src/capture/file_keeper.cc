#include "capture/file_keeper.h"

#include "profile/facts.h"

namespace cairn {

RecordTotals TotalsOf(const WrittenTotals& written, const Profile& profile, uint64_t file_bytes) {
  const std::optional<Nanoseconds> sampled = written.sampled_cpu();
  return {.duration = facts::Number(profile, facts::kDuration).value_or(0),
          .events = written.events(),
          .stacks = written.stacks(),
          .broken = written.broken(),
          .lost = written.lost() + losses::Total(profile),
          .lost_parts = losses::Describe(profile),
          .unsampled_cpu = sampled ? losses::NoticeablyUnsampled(profile, *sampled) : std::nullopt,
          .file_bytes = file_bytes};
}

FileKeeper::FileKeeper(const KeeperContext& context, SegmentLimits limits)
    : ingest_(context.ingest),
      output_(*context.output),
      segments_(ingest_, limits, [this](Bytes bytes) { output_.Write(bytes); }) {
  // A file that cannot be written is reported before the command runs.
  segments_.Flush();
  segments_.AwaitWritten();
}

// A rename can wait for the disk for a tenth of a second, in which the command starts. On any other
// thread, that would keep the recorder from telling the kernel of the command's interpreter.
void FileKeeper::Start() {
  segments_.AfterWriting([this] { output_.Claim(); });
}

RecordTotals FileKeeper::Totals() const {
  return TotalsOf(segments_.totals(), ingest_.builder().profile(), output_.size());
}

}  // namespace cairn
