#include "ingest/stacks/stack_resolver.h"

#include <ranges>

#include "ingest/runtimes/interpreters.h"
#include "machine/binaries/generated_code.h"
#include "unwind/fast/native_fast_walker.h"

namespace cairn {
namespace {

void ClearIfOfOldSegment(RecentStack& recent, const ProfileBuilder& builder) {
  if (std::exchange(recent.segment, builder.segment()) != builder.segment()) recent.levels.clear();
}

// How many outer frames are sure to be those of the recent stack. `packed` is innermost first.
size_t CountSharedFrames(std::span<const uint64_t> packed, const RecentStack& recent,
                         const ProcessCode& code, Nanoseconds time) {
  if (code.last_replacement() >= std::min(recent.time, time)) return 0;
  const size_t most = std::min(recent.levels.size(), packed.size());
  size_t shared = 0;
  while (shared < most && recent.levels[shared].is_stable &&
         recent.levels[shared].frame.packed ==
             (packed[packed.size() - 1 - shared] & ~CAIRN_FRAME_FACTS)) {
    ++shared;
  }
  return shared;
}

// Whether a frame is the same whenever a stack has its address. Generated code is replaced without
// notice, which matters to the facts of most frames, and to any name from a perf map or a jitdump.
bool IsLasting(const Binary& binary, const FrameFacts& facts) {
  if (!binary.is_generated()) return true;
  const JitFiles* files = static_cast<const GeneratedCode&>(binary).files();
  return facts.is_lasting && files != nullptr && !files->has_any();
}

// A chain of frame pointers does not say whether it ended at a root.
StackEnd EndOfChain(const PlacedFrame& outermost, StackEnd otherwise) {
  return outermost.facts->is_root ? StackEnd::kRoot : otherwise;
}

}  // namespace

// A job with copies of all that its record pointed at.
struct StackResolver::PendingStack : StackJob {
  void CopyMemory(const StackCopy& from) {
    size_t size = 0;
    for (const StackCopy::Piece& piece : from.pieces()) size += piece.bytes.size();
    bytes.reserve(size);
    std::vector<StackCopy::Piece> pieces = from.pieces();
    for (StackCopy::Piece& piece : pieces) {
      bytes.insert(bytes.end(), piece.bytes.begin(), piece.bytes.end());
      piece.bytes = Bytes(bytes).last(piece.bytes.size());
    }
    hand_over->memory = &memory.emplace(std::move(pieces), from.limited());
  }
  size_t CountBytes() const {
    return sizeof *this + bytes.size() + frames.size() * sizeof(PlacedFrame) +
           kernel.size() * sizeof(uint64_t) + (hand_over ? hand_over->code.CountBytes() : 0) +
           (runtime ? runtime->CountBytes() : 0) +
           (java ? java->frames.size() * sizeof(cairn_hotspot_frame) : 0);
  }

  std::vector<uint8_t> bytes;
  std::optional<StackCopy> memory;
  std::vector<uint64_t> kernel;
  // The thread's last stack. If that is null, the job lacks the frames outside its first, which is
  // interned already as `outermost`.
  std::shared_ptr<RecentStack> recent;
  Level outermost;
  StackEnd end_of_outermost = StackEnd::kRoot;
  StackKey key;
};

StackResolver::StackResolver(ProfileBuilder& builder, BinaryCatalog& binaries, FrameTable& frames,
                             HeldStacks& held, size_t most_workers, WalkLimits limits)
    : builder_(builder),
      binaries_(binaries),
      frames_(frames),
      held_(held),
      labels_(builder, frames),
      runtime_frames_(builder),
      has_workers_(most_workers > 0),
      auditor_(binaries.publisher(), has_workers_),
      walks_(most_workers, limits,
             [this](StackJob& job) { Fulfil(static_cast<PendingStack&>(job)); }) {}

StackResolver::Level StackResolver::Place(uint64_t packed, const ProcessCode& code,
                                          Nanoseconds time) {
  const WalkedFrame walked = UnpackFrame(packed);
  const BinaryMapping* mapping = code.Find(walked.is_return ? walked.pc - 1 : walked.pc, time);
  PlacedFrame frame{.packed = packed & ~CAIRN_FRAME_FACTS,
                    .binary = mapping != nullptr ? mapping->module.get() : &binaries_.unknown(),
                    .address = mapping != nullptr ? mapping->ToModule(walked.pc)
                                                  : ModuleAddress(walked.pc.value)};
  if (!frame.binary->is_generated()) frames_.Prefetch(frame);
  return {.frame = frame, .binary_serial = frame.binary->serial(), .is_stable = mapping != nullptr};
}

// Gives the level its ID and facts, if that needs no job, and says whether its call needs a check.
void StackResolver::LookUp(Level& level, uint64_t packed, std::optional<FrameId> caller,
                           bool has_unchecked_call) {
  PlacedFrame& frame = level.frame;
  frame.needs_call_check = has_unchecked_call;
  FrameTable::Known* known = frames_.Find(frame);
  if (!IsLasting(*frame.binary, known != nullptr ? known->facts : FrameFacts())) return;
  if (has_unchecked_call && caller && level.is_stable)
    frame.needs_call_check = !frames_.IsCheckedCall(*caller, frame, known);
  if (known != nullptr) {
    level.id = known->id;
    frame.facts = known->facts;
  } else if ((packed & CAIRN_FRAME_HAS_FACTS) != 0 && level.is_stable) {
    frame.facts = {(packed & CAIRN_FRAME_IS_ROOT) != 0, (packed & CAIRN_FRAME_HAS_RECORD) != 0,
                   (packed & CAIRN_FRAME_IS_SIGNAL) != 0};
    level.id = frames_.Add(frame);
  }
}

std::optional<StackId> StackResolver::TryLookUps(const StackRecord& record, ThreadState& thread,
                                                 StackJob& job) {
  ProcessCode& code = thread.process->code;
  RecentStack& recent = *thread.recent;
  ClearIfOfOldSegment(recent, builder_);
  job.time = record.time;
  job.pid = record.task.pid;
  job.runtime = record.runtime;
  job.java = record.java;
  fresh_.clear();
  shared_ = 0;
  if (const auto* hand_over = std::get_if<HandOver>(&record.user)) {
    job.hand_over = *hand_over;
    if (!job.java)
      job.java = Interpreters::SightingNow(*thread.process, hand_over->code.is_held_still);
    return std::nullopt;
  }
  std::span<const uint64_t> packed;
  const auto* fast = std::get_if<FastWalk>(&record.user);
  if (fast != nullptr) {
    packed = fast->frames;
    job.end = fast->end;
  } else if (const auto* chain = std::get_if<CallChain>(&record.user)) {
    packed_chain_.clear();
    for (const uint64_t address : chain->addresses) {
      packed_chain_.push_back(
          PackFrame({ProcessAddress(address), !packed_chain_.empty(), FrameSource::kFramePointer}));
    }
    packed = packed_chain_;
    job.end = chain->end_unless_root;
    job.may_end_at_root = true;
  } else {
    job.end = std::get<StackEnd>(record.user);
  }

  const size_t shared = shared_ = CountSharedFrames(packed, recent, code, record.time);
  bool is_all_known = true;
  std::optional<FrameId> caller;
  if (shared > 0) caller = recent.levels[shared - 1].id;
  // Most frames are far out in memory, so all are asked for before the first is used.
  for (size_t depth = shared; depth < packed.size(); ++depth)
    fresh_.push_back(Place(packed[packed.size() - 1 - depth], code, record.time));
  for (size_t depth = shared; depth < packed.size(); ++depth) {
    Level& level = fresh_[depth - shared];
    LookUp(level, packed[packed.size() - 1 - depth], caller, fast != nullptr && depth > 0);
    is_all_known &= level.frame.facts && !level.frame.needs_call_check;
    caller = level.frame.facts ? std::optional(level.id) : std::nullopt;
  }
  if (!is_all_known) {
    if (!job.java) job.java = Interpreters::SightingNow(*thread.process, /*is_held_still=*/false);
    job.labels.assign(record.labels.begin(), record.labels.end());
    return std::nullopt;
  }
  if (job.may_end_at_root && !packed.empty())
    job.end = EndOfChain((shared > 0 ? recent.levels : fresh_).front().frame, job.end);
  StackId stack = Intern(shared, record.kernel, job.end, record.time, recent);
  if (!record.labels.empty() && stack >= kFirstStack) {
    stack = labels_.Insert({record.labels.begin(), record.labels.end()},
                           *code.SnapshotAt(record.time), recent, packed.size());
  }
  return record.runtime ? runtime_frames_.Insert(stack, *record.runtime) : stack;
}

void StackResolver::GiveAllFrames(const RecentStack& recent, StackJob& job) const {
  job.frames.reserve(shared_ + fresh_.size());
  for (const Level& level : std::span(recent.levels).first(shared_))
    job.frames.push_back(level.frame);
  for (const Level& level : fresh_) job.frames.push_back(level.frame);
}

// Usually only the innermost few frames of a deep stack are new. This interns the others at once,
// and gives the job the last of them and the rest. It returns false if it cannot.
bool StackResolver::GiveNewFrames(RecentStack& recent, PendingStack& job) {
  const auto first_new = std::ranges::find_if(fresh_, [](const Level& level) {
    return !level.frame.facts || level.frame.needs_call_check;
  });
  if ((shared_ == 0 && first_new == fresh_.begin()) || !job.labels.empty()) return false;
  if (std::exchange(job.may_end_at_root, false))
    job.end = EndOfChain((shared_ > 0 ? recent.levels : fresh_).front().frame, job.end);
  recent.Replace(shared_, {fresh_.begin(), first_new}, job.end, builder_);
  recent.time = job.time;
  job.outermost = recent.levels.back();
  job.lacks_outer_frames = recent.levels.size() > 1;
  job.end_of_outermost = job.end;
  job.frames.reserve(1 + (fresh_.end() - first_new));
  job.frames.push_back(job.outermost.frame);
  for (const Level& level : std::span(first_new, fresh_.end())) job.frames.push_back(level.frame);
  return true;
}

void StackResolver::Fulfil(PendingStack& job) {
  if (!job.recent) {
    partial_.levels = {job.outermost};
    partial_.end = job.end_of_outermost;
    partial_.segment = builder_.segment();
  }
  HeldStacks::Fulfil(job.key, FinishJob(job, job.kernel, job.recent ? *job.recent : partial_));
}

StackId StackResolver::FinishJob(const StackJob& job, std::span<const uint64_t> kernel,
                                 RecentStack& recent) {
  ClearIfOfOldSegment(recent, builder_);
  if (job.hand_over && job.end == StackEnd::kChangedCode)
    last_unsure_of_code_.store(job.time, std::memory_order_relaxed);
  fresh_.clear();
  size_t kept = 0;
  for (PlacedFrame frame : job.frames) {
    const bool is_mapped = frame.binary != nullptr && frame.binary != &binaries_.unknown();
    if (!is_mapped) frame.binary = &binaries_.unknown();
    if (job.hand_over && frame.binary->is_generated())
      last_in_generated_code_.store(job.time, std::memory_order_relaxed);
    frame.needs_call_check = false;
    const uint64_t serial = frame.binary->serial();
    const Level* old =
        fresh_.empty() && kept < recent.levels.size() ? &recent.levels[kept] : nullptr;
    if (old != nullptr && old->frame.packed == frame.packed && old->binary_serial == serial &&
        old->frame.address == frame.address) {
      ++kept;
    } else {
      fresh_.push_back({.frame = frame,
                        .binary_serial = serial,
                        .id = frames_.Add(frame),
                        .is_stable = is_mapped && IsLasting(*frame.binary, *frame.facts)});
    }
  }
  const bool is_whole_chain = job.may_end_at_root && !job.frames.empty();
  const StackEnd end = is_whole_chain ? EndOfChain(job.frames.front(), job.end) : job.end;
  StackId stack = Intern(kept, kernel, end, job.time, recent);
  auto passed = job.passed.begin();
  for (size_t depth = 1; depth < job.frames.size(); ++depth) {
    if (job.frames[depth].needs_call_check)
      frames_.NoteCheckedCall(recent.levels[depth - 1].id, recent.levels[depth].id, *passed++);
  }
  if (!job.labels.empty()) stack = labels_.Insert(job.labels, *job.code, recent, job.frames.size());
  if (job.java_frames) stack = runtime_frames_.Insert(stack, *job.java_frames);
  return job.runtime ? runtime_frames_.Insert(stack, *job.runtime) : stack;
}

// Interns the recent stack's first `kept` frames, then those of fresh_, and then the kernel's.
StackId StackResolver::Intern(size_t kept, std::span<const uint64_t> kernel, StackEnd end,
                              Nanoseconds time, RecentStack& recent) {
  const size_t user_depth = kept + fresh_.size();
  if (user_depth + kernel.size() == 0) return EmptyStack(end);
  Binary& binary = binaries_.kernel();
  for (size_t i = kernel.size(); i-- > 0;) {
    // The innermost frame is exact, so it is another frame than a return to the same address.
    const bool is_return = i > 0;
    if (is_return && fresh_.empty() && kept < recent.levels.size() &&
        recent.levels[kept].is_stable && recent.levels[kept].frame.packed == kernel[i] &&
        recent.levels[kept].binary_serial == binary.serial()) {
      ++kept;
      continue;
    }
    fresh_.push_back({.frame = {.packed = kernel[i], .binary = &binary, .facts = FrameFacts()},
                      .binary_serial = binary.serial(),
                      .id = frames_.AddKernelFrame(binary, ModuleAddress(kernel[i]), is_return),
                      .is_stable = is_return});
  }
  recent.time = time;
  const StackId id = recent.Replace(kept, fresh_, end, builder_);
  if (user_depth > 0) AuditIfHot(recent.levels[user_depth - 1], time);
  return id;
}

void StackResolver::AuditIfHot(const Level& leaf, Nanoseconds time) {
  constexpr uint8_t kHotCount = 3;
  if (leaf.id >= leaf_counts_.size()) leaf_counts_.resize(leaf.id + 1);
  uint8_t& count = leaf_counts_[leaf.id];
  if (count > kHotCount || ++count <= kHotCount || leaf.frame.binary->image() == nullptr) return;
  const ModuleAddress inside =
      leaf.frame.address - (UnpackFrame(leaf.frame.packed).is_return ? 1 : 0);
  if (!auditor_.Request(*leaf.frame.binary, inside, time)) count = 0;
}

StackId StackResolver::ResolveNow(const StackRecord& record, ThreadState& thread) {
  StackJob job;
  if (const auto stack = TryLookUps(record, thread, job)) return *stack;
  GiveAllFrames(*thread.recent, job);
  ProcessState& process = *thread.process;
  job.code = process.code.SnapshotAt(record.time);
  if (!process.checker) process.checker = std::make_unique<StackChecker>(binaries_);
  process.checker->Run(job);
  return FinishJob(job, record.kernel, *thread.recent);
}

std::variant<StackId, StackKey> StackResolver::Resolve(const StackRecord& record,
                                                       ThreadState& thread) {
  const auto* hand_over = std::get_if<HandOver>(&record.user);
  const auto* copy =
      hand_over != nullptr ? dynamic_cast<const StackCopy*>(hand_over->memory) : nullptr;
  // Memory that is no copy may change, so it is read at once.
  if (!has_workers_ || (hand_over != nullptr && copy == nullptr)) return ResolveNow(record, thread);
  // This may finish other jobs, so it must not come between the look-ups and their use.
  ProcessState& process = *thread.process;
  const bool has_room = !process.line || walks_.MakeRoom(*process.line);
  StackJob job;
  if (const auto stack = TryLookUps(record, thread, job)) return *stack;
  if (!has_room) {
    const StackRecord unwalked{record.time, record.task, StackEnd::kOverload, record.kernel};
    return ResolveNow(unwalked, thread);
  }

  auto pending = std::make_unique<PendingStack>();
  static_cast<StackJob&>(*pending) = std::move(job);
  if (!GiveNewFrames(*thread.recent, *pending)) {
    GiveAllFrames(*thread.recent, *pending);
    pending->recent = thread.recent;
  }
  pending->code = process.code.SnapshotAt(record.time);
  if (copy != nullptr) pending->CopyMemory(*copy);
  pending->kernel.assign(record.kernel.begin(), record.kernel.end());
  const StackKey key = pending->key = held_.Promise();
  const size_t bytes = pending->CountBytes();
  if (!process.line) process.line = std::make_shared<WalkQueue::Line>(binaries_);
  walks_.Add(process.line, std::move(pending), bytes);
  return key;
}

void StackResolver::Advance(Nanoseconds time) {
  walks_.Advance();
  auditor_.Advance(time);
}

void StackResolver::StartSegment() {
  labels_.StartSegment();
  runtime_frames_.StartSegment();
  leaf_counts_ = std::vector<uint8_t>();
}

}  // namespace cairn
