#include "ingest/ingest.h"

namespace cairn {

void Ingest::Add(const MapRecord& record) {
  const Mapping mapping = modules_.Resolve(record);
  tasks_.Map(record.pid, mapping, builder_.profile().modules[mapping.module].identity.FileName());
}

void Ingest::AddEvent(KindId kind, const StackRecord& record, uint32_t cpu,
                      std::span<const int64_t> values) {
  builder_.AddEvent(kind,
                    {SinceStart(record.time), ThreadOf(record.task), StackOf(record), cpu, values});
}

}  // namespace cairn
