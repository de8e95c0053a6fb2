#include "ingest/ingest.h"

namespace cairn {

void Ingest::Add(const MapRecord& record) {
  const Mapping mapping = modules_.Resolve(record);
  tasks_.Map(record.pid, mapping, builder_.profile().modules[mapping.module].identity.FileName());
  if (builder_.profile().modules[mapping.module].identity.kind == ModuleKind::kFile &&
      HasLabels(modules_.Load(mapping.module))) {
    std::vector<Mapping>& labelled = tasks_.Find({record.pid, record.pid}).process->labelled;
    std::erase_if(labelled, [&](const Mapping& old) { return old.range.Overlaps(mapping.range); });
    labelled.push_back(mapping);
  }
}

void Ingest::Add(const ForkRecord& record) {
  if (record.child.tid == record.child.pid) modules_.ForgetProcess(record.child.pid);
  tasks_.Add(record);
}

void Ingest::Add(const NameRecord& record) {
  if (record.exec) modules_.ForgetProcess(record.task.pid);
  tasks_.Add(record);
}

void Ingest::AddEvent(KindId kind, const StackRecord& record, uint32_t cpu,
                      std::span<const int64_t> values) {
  builder_.AddEvent(kind,
                    {SinceStart(record.time), ThreadOf(record.task), StackOf(record), cpu, values});
}

}  // namespace cairn
