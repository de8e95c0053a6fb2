#include "ingest/ingest.h"

#include "profile/facts.h"
#include "unwind/fast/native_fast_walker.h"

namespace cairn {
namespace {

// Whether the record only makes executable a section that Wine has read into an image.
bool IsSectionOfImage(const MapRecord& record, const ProcessCode& code) {
  const BinaryMapping* old =
      record.path == "//anon" ? code.Find(record.range.start, record.time) : nullptr;
  const PeImage* image = old != nullptr ? old->module->pe_image() : nullptr;
  if (image == nullptr) return false;
  const ModuleRange range{old->ToModule(record.range.start), old->ToModule(record.range.end)};
  return range.start.value > 0 && range.end.value <= image->size_in_memory() &&
         range.Overlaps(image->CodeExtent());
}

// A frame in a mapping that is younger than the walker's tables was left by the rule of the code
// that was there before. Zero if the walk has no such frame.
size_t CountFramesUpToStaleRule(const FastWalk& walk, const ProcessCode& code, Nanoseconds time) {
  for (size_t depth = 0; depth < walk.frames.size(); ++depth) {
    const WalkedFrame frame = UnpackFrame(walk.frames[depth]);
    const BinaryMapping* mapping = code.Find(frame.is_return ? frame.pc - 1 : frame.pc, time);
    if (mapping != nullptr && mapping->since > walk.generation.start) return depth + 1;
  }
  return 0;
}

}  // namespace

Ingest::Ingest(ProfileBuilder& builder, const IngestOptions& options)
    : builder_(builder),
      options_(options),
      binaries_(options),
      tasks_(builder),
      interpreters_(builder, binaries_.processes(), options.runtime_frames),
      frames_(builder),
      namer_(builder),
      stacks_(builder, binaries_, frames_, held_, options.most_workers, options.walk_limits) {}

void Ingest::Expect(const MapRecord& record) {
  binaries_.HoldFile(record);
  if (looks_for_changes_) coming_.Add(record);
}

void Ingest::Add(const MapRecord& record) {
  if (looks_for_changes_) coming_.ForgetUpTo(record.time);
  ThreadState& main_thread = tasks_.Find({record.pid, record.pid});
  // A set-ID program's start is reported as an exit. With -a, its events then go on.
  main_thread.exited.reset();
  ProcessState& process = *main_thread.process;
  ApplyDueReading(process, record.time);
  Map(record, process);
}

void Ingest::Map(const MapRecord& record, ProcessState& process) {
  if (IsSectionOfImage(record, process.code)) return;
  BinaryMapping mapping = binaries_.Resolve(record, process.code);
  mapping.inode = record.inode;
  Binary& binary = *mapping.module;
  // Exports list modules in this order, and take the first for the program.
  frames_.ModuleOf(binary);
  process.code.Map(mapping);
  interpreters_.NoteMapping(process, mapping);
  if (binary.runtimes().has_spans && on_span_binary) on_span_binary(process.pid(), mapping);
  tasks_.NoteMappedFile(process, binary.identity().FileName());
  if (const PeImage* image = binary.pe_image(); image != nullptr && !image->is_library())
    tasks_.NoteWindowsProgram(process, binary.identity().FileName());
}

void Ingest::Add(const ForkRecord& record) {
  tasks_.Add(record);
  if (record.child.pid != record.parent.pid)
    interpreters_.NoteProgram(*tasks_.Find(record.child).process);
}

void Ingest::Add(const NameRecord& record) {
  tasks_.Add(record);
  if (record.exec) interpreters_.NoteProgram(*tasks_.Find(record.task).process);
}

void Ingest::ApplyDueReading(ProcessState& process, Nanoseconds time) {
  if (looks_for_changes_ && !process.trust.Doubt(time, gap_end_)) {
    for (const MapRecord& mapping : process.trust.TakeUnseen(time, process.code))
      Map(mapping, process);
  } else if (const auto mappings = process.trust.TakeDue(time)) {
    process.code.Clear(mappings->front().time);
    for (const MapRecord& mapping : *mappings) Map(mapping, process);
  }
}

void Ingest::Add(const MoveRecord& record) {
  ProcessState& process = *tasks_.Find({record.pid, record.pid}).process;
  ApplyDueReading(process, record.time);
  // While the mappings are in doubt, so is whether there was code.
  if (process.code.Find(record.address, record.time) != nullptr ||
      process.trust.Doubt(record.time, gap_end_)) {
    NoteUnseenChange(record.pid, record.time, StackEnd::kChangedCode);
  }
}

void Ingest::NoteUnseenChange(uint32_t pid, Nanoseconds time, StackEnd cause) {
  MappingTrust& trust = tasks_.Find({pid, pid}).process->trust;
  trust.NoteUnseenChange(time, cause);
  trust.ReadIfNeeded(pid, gap_end_, binaries_.processes());
}

const StackRecord& Ingest::Trusted(const StackRecord& record, ThreadState& thread) {
  ProcessState& process = *thread.process;
  if (process.java) interpreters_.CompleteName(thread);
  if (std::holds_alternative<StackEnd>(record.user)) return record;
  if (std::holds_alternative<HandOver>(record.user)) interpreters_.AttachIfJvmHasStarted(process);
  if (looks_for_changes_) {
    ApplyDueReading(process, record.time);
    process.trust.LookForChanges(process.pid(), record.time, process.code, binaries_.processes(),
                                 coming_);
  }
  if (gap_end_ != 0 || process.trust.has_unseen_change()) {
    process.trust.ReadIfNeeded(process.pid(), gap_end_, binaries_.processes());
    ApplyDueReading(process, record.time);
    if (const auto doubt = process.trust.Doubt(record.time, gap_end_))
      return shortened_ = {record.time, record.task, *doubt, record.kernel};
  }
  const auto* fast = std::get_if<FastWalk>(&record.user);
  if (fast == nullptr || process.code.last_change() <= fast->generation.start) return record;
  const size_t sure = CountFramesUpToStaleRule(*fast, process.code, record.time);
  if (sure == 0) return record;
  fast->generation.tables->Retire(fast->generation.number);
  return shortened_ = {record.time, record.task,
                       FastWalk{fast->frames.first(sure), StackEnd::kChangedCode}, record.kernel};
}

StackId Ingest::StackNow(const StackRecord& record) {
  ThreadState& thread = tasks_.Find(record.task);
  return stacks_.ResolveNow(Trusted(record, thread), thread);
}

StackKey Ingest::StackOf(const StackRecord& record, ThreadState& thread) {
  ProcessState& process = *thread.process;
  StackKey key = Hold(stacks_.Resolve(Trusted(record, thread), thread), thread);
  if (record.runtime && process.lock_holders.IsAnyAwaited()) {
    process.lock_holders.NoteEvent(record.runtime->thread, thread.started,
                                   {ThreadKey(thread.recorded), key});
  }
  return key;
}

Departure Ingest::Depart(const StackRecord& record) {
  ThreadState& thread = tasks_.Find(record.task);
  Departure departure{StackOf(record, thread)};
  Arrive(thread);
  if (!record.runtime) return departure;
  LockHolders& holders = thread.process->lock_holders;
  thread.off_cpu_record = record.runtime->thread;
  if (const uint64_t holder = record.runtime->lock_holder;
      holder != 0 && holder != thread.off_cpu_record)
    departure.holder = holders.Await(holder, record.time);
  if (thread.off_cpu_record != 0)
    holders.NoteOffCpu(thread.off_cpu_record, {ThreadKey(thread.recorded), departure.stack});
  return departure;
}

void Ingest::Arrive(ThreadState& thread) {
  if (const uint64_t record = std::exchange(thread.off_cpu_record, 0))
    thread.process->lock_holders.NoteOnCpu(record);
}

StackKey Ingest::Hold(std::variant<StackId, StackKey> stack, ThreadState& thread) {
  const StackId* id = std::get_if<StackId>(&stack);
  if (id == nullptr) return std::get<StackKey>(std::move(stack));
  if (*id < kFirstStack) return StackKey(*id);
  if (thread.last_held.id() != *id) thread.last_held = held_.Hold(*id);
  return thread.last_held;
}

KeyedEvent Ingest::EventOf(const StackRecord& record, uint32_t cpu) {
  ThreadState& thread = tasks_.Find(record.task);
  return {SinceStart(record.time), ThreadKey(thread.recorded), StackOf(record, thread), cpu,
          thread.process->is_paused};
}

void Ingest::AddEvent(KindId kind, const StackRecord& record, uint32_t cpu,
                      std::span<const int64_t> values) {
  ThreadState& thread = tasks_.Find(record.task);
  Arrive(thread);  // Its switch in may have been lost.
  if (thread.process->lock_holders.IsAnyAwaited() || thread.process->is_paused)
    return AddKeyedEvent(builder_, kind, EventOf(record, cpu), values);
  const Nanoseconds time = SinceStart(record.time);
  const auto stack = stacks_.Resolve(Trusted(record, thread), thread);
  if (const StackId* id = std::get_if<StackId>(&stack))
    return builder_.AddEvent(kind, {time, thread.recorded->IdIn(builder_), *id, cpu, values});
  AddKeyedEvent(builder_, kind, {time, ThreadKey(thread.recorded), std::get<StackKey>(stack), cpu},
                values);
}

void Ingest::AddLoss(const losses::Kind& kind, uint64_t count) {
  if (count == 0) return;
  const uint64_t before = facts::Number(builder_.profile(), kind.key).value_or(0);
  builder_.SetFact(kind.key, std::to_string(before + count));
}

void Ingest::Name(FrameTable::Unnamed unnamed) {
  std::erase_if(unnamed.frames,
                [&](FrameId id) { return !builder_.profile().LinesOf(id).empty(); });
  namer_.Start(std::move(unnamed));
}

void Ingest::Advance(Nanoseconds time) {
  constexpr Nanoseconds kSweepEvery = kSecond / 2;
  stacks_.Advance(time);
  namer_.Advance();
  if (time < last_sweep_ + kSweepEvery) return;
  last_sweep_ = time;
  tasks_.Sweep(time, binaries_.processes());
  for (std::shared_ptr<Binary>& binary : binaries_.Evict(time))
    Name(frames_.Close(std::move(binary)));
}

void Ingest::StartNaming(Naming naming) {
  std::vector<FrameTable::Unnamed> all = frames_.TakeUnnamed(naming == Naming::kFinal);
  FrameNamer::SortByNeed(all);
  for (FrameTable::Unnamed& unnamed : all) Name(std::move(unnamed));
  last_awaited_naming_ = namer_.last_job();
}

void Ingest::Finish() {
  stacks_.Settle();
  StartNaming(Naming::kFinal);
  namer_.Settle();
}

bool Ingest::TryCompleteSegment(Nanoseconds patience, Naming naming) {
  if (!stacks_.SettleWithin(patience)) return false;
  StartNaming(naming);
  namer_.SettleWithin(patience);
  return true;
}

void Ingest::StartSegment() {
  const ProfileBuilder sealed = std::exchange(builder_, builder_.NextSegment());
  ProfileCopier copier(sealed.profile(), builder_);
  frames_.StartSegment(sealed.profile(), copier);
  namer_.StartSegment(copier);
  stacks_.StartSegment();
  held_.Carry(copier);
  for (const auto& carry : carriers_) carry(copier);
}

WalkerTables::WalkerTables(Ingest& ingest, cairn_fast_tables& memory, uint32_t entry_count)
    : ingest_(ingest), tables_(memory, entry_count) {
  ingest.binaries().publisher().Add(tables_);
}

WalkerTables::~WalkerTables() {
  ingest_.StopWalking();
  ingest_.binaries().publisher().Remove(tables_);
}

}  // namespace cairn
