#include "ingest/ingest.h"

#include "ingest/pe_module.h"

namespace cairn {

// Whether the record only makes executable a section that Wine has read into an image.
bool Ingest::IsSectionOfImage(const MapRecord& record) {
  if (record.path != "//anon") return false;
  const Mapping* old =
      tasks_.Find({record.pid, record.pid}).process->space.Find(record.range.start, record.time);
  if (old == nullptr || builder_.profile().modules[old->module].identity.kind != ModuleKind::kFile)
    return false;
  const PeImage* image = PeImageOf(modules_.Load(old->module));
  const ModuleRange range{old->ToModule(record.range.start), old->ToModule(record.range.end)};
  return image != nullptr && range.start.value > 0 && range.end.value <= image->size_in_memory() &&
         range.Overlaps(image->CodeExtent());
}

void Ingest::Add(const MapRecord& record) {
  if (IsSectionOfImage(record)) return;
  const Mapping mapping = modules_.Resolve(record);
  const ModuleIdentity& identity = builder_.profile().modules[mapping.module].identity;
  tasks_.Map(record.pid, mapping, identity.FileName());
  if (identity.kind != ModuleKind::kFile) return;
  if (const PeImage* image = PeImageOf(modules_.Load(mapping.module));
      image != nullptr && !image->is_library()) {
    tasks_.NoteWindowsProgram(record.pid, identity.FileName());
  }
  if (HasLabels(modules_.Load(mapping.module))) {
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
