#include "formats/etl/reader.h"

#include "base/text.h"
#include "formats/etl/context.h"
#include "profile/facts.h"

namespace cairn {
namespace etl {
namespace {

// These describe the session, the machine, or images beyond their PDBs.
bool IsDescription(Hook hook) {
  const int group = static_cast<int>(hook) >> 8;
  return group == 0x00 || group == 0x0b || group == 0x80;
}

void Report(const Trace& trace, const Stacks& stacks, ProfileBuilder& builder) {
  if (trace.lost_events != 0 && !builder.profile().events.empty())
    builder.AddLoss({0, 0, trace.lost_events});
  if (trace.lost_buffers != 0) {
    builder.Warn(
        fmt::format("Windows lost {} while tracing", Counted(trace.lost_buffers, "buffer")));
  }
  if (stacks.undefined_keys() != 0) {
    builder.Warn(fmt::format("it lacks the frames of {}, which Windows logs when tracing stops",
                             Counted(stacks.undefined_keys(), "keyed stack")));
  }
  if (trace.damaged_buffers != 0) {
    builder.Warn(
        fmt::format("skipped the rest of {}", Counted(trace.damaged_buffers, "damaged buffer")));
  }
}

}  // namespace
}  // namespace etl

void ReadEtl(const Input& input, ProfileBuilder& builder) {
  using etl::Record;
  const etl::Trace trace(input.bytes);
  etl::Context context{trace, builder};
  const std::array readers = {SimpleEvents(context), SchedulerEvents(context), DiskEvents(context),
                              AllocationEvents(context)};
  std::vector<bool> learnt;
  trace.ForEach([&](const Record& record) {
    learnt.push_back(context.tasks.Learn(record) || context.stacks.LearnKey(record));
  });
  uint64_t unknown = 0;
  auto next = learnt.begin();
  trace.ForEach([&](const Record& record) {
    const bool prepared =
        std::ranges::any_of(readers, [&](auto& reader) { return reader->Prepare(record); });
    const bool used = context.code.Learn(record) || context.stacks.Attach(record) || prepared;
    unknown += *next++ || used || etl::IsDescription(record.hook) ? 0 : 1;
  });
  Nanoseconds end = trace.duration;
  trace.ForEach([&](const Record& record) {
    context.code.AdvanceTo(record.ticks);
    for (const auto& reader : readers) reader->Read(record);
    end = std::max(end, context.TimeOf(record));
  });
  for (const auto& reader : readers) reader->Finish(end);
  builder.SetFact(facts::kDuration, std::to_string(end));
  builder.SetFact(facts::kMachine, trace.machine);
  builder.SetFact(facts::kKernel, trace.kernel);
  NoteDate(builder, trace.date);
  etl::Report(trace, context.stacks, builder);
  if (trace.cut_short) WarnCutShort(builder, input.bytes.size());
  WarnSkipped(builder, unknown, "unknown record");
}

}  // namespace cairn
