#include "capture/heap/shim_source.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "capture/proc_details.h"
#include "capture/running_tasks.h"
#include "machine/walks/stopped_thread_memory.h"
#include "shim/byte_picker.h"
#include "shim/system.h"

namespace cairn {
namespace {

using heap::RecordType;

static_assert(heap::kCommandLineBytes == kMaxCommandLineBytes + 1);

constexpr Nanoseconds kSweepInterval = 50 * kMillisecond;

template <typename T>
T PayloadOf(const LaneReader& reader) {
  T payload{};
  std::memcpy(&payload, reader.words().data(),
              std::min(sizeof payload, reader.words().size_bytes()));
  return payload;
}

bool IsGone(TaskId task) { return heap::SystemCall(SYS_tgkill, task.pid, task.tid, 0) == -ESRCH; }

}  // namespace

ShimSource::ShimSource(ShimSession& session, Ingest& ingest, HeapChanges& changes,
                       bool tracks_tasks)
    : session_(session),
      ingest_(ingest),
      changes_(changes),
      tracks_tasks_(tracks_tasks),
      tables_(ingest, session.shared().tables),
      clock_(session.shared().uses_cycle_counter != 0) {
  ingest.OnNewSegment([this](ProfileCopier& copier) { CarryStacks(copier); });
  session.Open();
}

// A thread may repeat the stack in any of its slots without sending its frames again.
void ShimSource::CarryStacks(ProfileCopier& copier) {
  merged_ = {};
  for (auto& [pid, image] : image_by_pid_) image->ForgetStacks();
  for (Lane& lane : lanes_) {
    if (lane.writer.image) lane.writer.image->ForgetStacks();
    if (lane.writer.frames) lane.writer.frames->ForgetMerged();
    for (StackId& stack : lane.writer.slots) stack = copier.StackOf(stack);
  }
}

void ShimSource::Drain(RecordQueue& queue) {
  session_.AnswerBell();
  queue.Interleave(*this);
}

// A thread publishes a change before anything can follow from it. So whatever is older than a
// reading of the clock has its causes in the lanes, if they are looked at after that reading.
void ShimSource::BeginBatch() {
  rang_ = false;
  const Nanoseconds now = Now();
  FreeLanes(now);
  if (now - swept_ >= kSweepInterval) Sweep(swept_ = now);
  drained_ticks_ = clock_.Read();
  heap::Session& shared = session_.shared();
  while (lanes_.size() < std::min(shared.lanes_used.load(), session_.lanes())) {
    lanes_.push_back({LaneReader(session_, lanes_.size())});
  }
  for (Lane& lane : lanes_) lane.reader.Refresh();
  latest_ticks_ = clock_.Read();
  next_.clear();
  for (Lane& lane : lanes_) {
    if (Advance(lane)) next_.emplace_back(TicksOf(lane), &lane);
    lost_ += lane.reader.TakeDamage();
  }
  std::ranges::make_heap(next_, std::greater());
  lost_ += shared.lost.exchange(0);
  if (lost_ > 0) ingest_.AddLoss(changes_.events().kind(), now, std::exchange(lost_, 0));
}

// Moves to the lane's next record that has a time, if it has one.
inline bool ShimSource::Advance(Lane& lane) {
  for (; lane.reader.Peek(); lane.reader.Pop()) {
    if (lane.reader.record().type <= RecordType::kStackless) return true;
    Prepare(lane);
  }
  lane.reader.Report();
  return false;
}

// A record from the future, as from another time namespace, must not hold up its lane.
inline uint64_t ShimSource::TicksOf(const Lane& lane) const {
  const uint64_t ticks = lane.reader.record().ticks;
  return ticks <= latest_ticks_ ? ticks : drained_ticks_;
}

// A thread whose lane is full rings once, and then sleeps until there is room. If this round left
// its records unread, nothing else would wake the recorder, so the bell is rung for it.
void ShimSource::RingIfAwaited() {
  const auto is_awaited = [](const Next& next) { return next.second->reader.IsAwaited(); };
  if (std::ranges::any_of(next_, is_awaited)) session_.RingBell();
}

void ShimSource::DeliverUpTo(Nanoseconds limit) {
  while (!next_.empty()) {
    std::ranges::pop_heap(next_, std::greater());
    auto& [ticks, lane] = next_.back();
    const uint64_t others = next_.size() > 1 ? next_.front().first : UINT64_MAX;
    bool more = true;
    for (; more && ticks <= others; ticks = TicksOf(*lane)) {
      const Nanoseconds time = clock_.TimeOf(ticks);
      if (ticks > drained_ticks_ || time > limit) {
        std::ranges::push_heap(next_, std::greater());
        if (!std::exchange(rang_, true)) RingIfAwaited();
        return;
      }
      Handle(*lane, time);
      lane->reader.Pop();
      more = Advance(*lane);
    }
    if (more) {
      std::ranges::push_heap(next_, std::greater());
    } else {
      next_.pop_back();
    }
  }
}

void ShimSource::Prepare(Lane& lane) {
  const heap::Record& record = lane.reader.record();
  const std::span<const uint64_t> words = lane.reader.words();
  Writer& writer = lane.writer;
  if (record.type == RecordType::kFrames) {
    writer.stack.Change(record.kept, words);
  } else if (record.type >= RecordType::kFrameStarts && record.type <= RecordType::kSectionStep) {
    if (!writer.frames) writer.frames = std::make_unique<LaneFrames>(ingest_);
    if (writer.image) writer.frames->Take(record, words, writer.task);
  } else if (record.type == RecordType::kCount) {
    writer.thread.count = std::clamp<uint64_t>(record.bytes, 1, 2 * heap::kLongestSampleInterval);
  } else if (record.type == RecordType::kPoolName) {
    writer.thread.pool = changes_.events().NameOf(
        AsText(BytesOf(words)).substr(0, std::min(record.bytes, heap::kMaxPoolNameBytes)));
  } else if (record.type == RecordType::kCommandLinePiece &&
             writer.command_line.size() < heap::kCommandLineBytes) {
    writer.command_line += AsText(BytesOf(words)).substr(0, record.bytes);
  } else if (record.type == RecordType::kStackPiece && !words.empty() &&
             (writer.copied_words += words.size()) <=
                 2 * heap::kMaxStackCopyBytes / sizeof(uint64_t)) {
    auto& pieces = writer.stack_pieces;
    if (pieces.empty() ||
        pieces.back().first + BytesOf(pieces.back().second).size() != record.address) {
      pieces.emplace_back().first = record.address;
    }
    pieces.back().second.insert(pieces.back().second.end(), words.begin(), words.end());
  }
}

inline void ShimSource::Handle(Lane& lane, Nanoseconds time) {
  const heap::Record& record = lane.reader.record();
  Writer& writer = lane.writer;
  writer.active = true;
  if (record.type == RecordType::kThread) return Introduce(lane, time);
  if (!writer.image) {
    ++lost_;
    return;
  }
  StackId stack = 0;
  switch (record.type) {
    case RecordType::kRepeated:
      stack = writer.slots[record.slot % heap::kStackSlots];
      if (writer.frames) stack = writer.frames->Merge(stack, record.slot, writer.task, merged_);
      break;
    case RecordType::kHandedOver:
      stack = TakeHandOver(lane, time);
      if (record.operation == heap::Operation::kNone) return;
      break;
    case RecordType::kStackless:
      if (record.operation == heap::Operation::kLoad)
        return writer.image->NoteLoad(ProcessAddress(record.address));
      break;
    default: stack = TakeWalk(lane, time);
  }
  if (!recording_ || (covers_ && covers_(writer.task, record.operation))) {
    writer.thread.count = 1;
    return;
  }
  if (!std::exchange(writer.has_changed_heap, true))
    writer.image->any_thread = writer.thread.key = ingest_.ThreadOf(writer.task);
  changes_.events().Prefetch(lane.reader.LikelyComingAddress());
  changes_.Apply(writer.thread, {record.operation, record.address, record.bytes},
                 ingest_.SinceStart(time), stack);
  writer.image->last_seen = changes_.events().latest_time();
}

StackId ShimSource::TakeWalk(Lane& lane, Nanoseconds time) {
  const heap::Record& record = lane.reader.record();
  Writer& writer = lane.writer;
  if (!writer.stack.Change(record.kept, lane.reader.words())) return {};
  const StackEnd end = record.type == RecordType::kWalked ? StackEnd::kRoot : StackEnd::kDepthLimit;
  const StackId stack = writer.image->StackOf(writer.stack, end, writer.task, time);
  if (record.slot < heap::kStackSlots) writer.slots[record.slot] = stack;
  if (!writer.frames) return stack;
  if (record.slot < heap::kStackSlots) writer.frames->NoteSlot(record.slot);
  return writer.frames->Merge(stack, heap::kStackSlots, writer.task, merged_);
}

StackId ShimSource::TakeHandOver(Lane& lane, Nanoseconds time) {
  Writer& writer = lane.writer;
  const auto info = PayloadOf<heap::HandOverInfo>(lane.reader);
  const auto copied = std::exchange(writer.stack_pieces, {});
  writer.copied_words = 0;
  std::vector<StackCopy::Piece> pieces;
  pieces.reserve(copied.size());
  for (const auto& [start, words] : copied)
    pieces.push_back({ProcessAddress(start), BytesOf(words)});
  // Labels are looked for only in a plain StackCopy. That suits here: the shim's own walks have
  // none, and a call site must not get two stacks.
  const StoppedThreadMemory memory(StackCopy(std::move(pieces), info.limited != 0),
                                   ingest_.binaries().processes(),
                                   info.waits != 0 ? std::optional(writer.task.tid) : std::nullopt);
  const StackId stack = writer.image->StackOf(
      info, memory, writer.frames ? writer.frames->ForHandOver(writer.task) : nullptr,
      tables_.get(), writer.task, time);
  if (info.waits != 0) lane.reader.Offer(OfferOf(*ingest_.StateOf(writer.task).process));
  return stack;
}

void ShimSource::Introduce(Lane& lane, Nanoseconds time) {
  const auto info = PayloadOf<heap::ThreadInfo>(lane.reader);
  std::string name(info.name, strnlen(info.name, sizeof info.name));
  // Seccomp may forbid a thread to ask for its name.
  if (name.empty()) name = ThreadName({info.pid, info.tid}).value_or(lane.writer.name);
  Writer& writer = lane.writer;
  if (!writer.image) {
    std::shared_ptr<TracedImage>& image = image_by_pid_[info.pid];
    const bool is_new_image = !image || image->id() != info.image;
    if (is_new_image) {
      if (image) End(*image);
      image = std::make_shared<TracedImage>(ingest_, info, tracks_tasks_);
      if (tracks_tasks_) ingest_.Add(NameRecord{time, {info.pid, info.pid}, name, true});
    }
    writer.image = image;
    writer.thread.process = image->id();
    writer.task = {info.pid, info.tid};
    if (tracks_tasks_) Describe(writer, is_new_image, time);
  }
  Rename(writer, name, time);
}

// A new process waits for the recorder at its first stack, so /proc still has it. An exec may come
// first, though, and so the command line is the shim's own copy.
void ShimSource::Describe(Writer& writer, bool is_new_image, Nanoseconds time) {
  const uint32_t pid = writer.task.pid;
  DetailsRecord details{.time = time, .pid = pid};
  if (is_new_image) details = ReadProcDetails(pid, time, /*command_line=*/false).value_or(details);
  details.command_line = SplitCommandLine(std::exchange(writer.command_line, ""));
  ingest_.Add(details);
}

void ShimSource::Rename(Writer& writer, std::string_view name, Nanoseconds time) {
  if (!tracks_tasks_ || writer.name == name) return;
  writer.name = name;
  ingest_.Add(NameRecord{time, writer.task, writer.name});
}

void ShimSource::End(const TracedImage& image) {
  if (image.any_thread) changes_.End(image.id(), *image.any_thread, image.last_seen);
}

void ShimSource::Finish(Nanoseconds /*end*/) {
  for (const auto& [pid, image] : image_by_pid_) {
    if (IsGone({pid, pid})) End(*image);
  }
}

bool ShimSource::IsCurrent(const Writer& writer) const {
  const auto found = image_by_pid_.find(writer.task.pid);
  return found != image_by_pid_.end() && found->second == writer.image;
}

// The shim does not report that a thread or a process has ended, so the recorder checks each.
void ShimSource::Sweep(Nanoseconds now) {
  for (Lane& lane : lanes_) {
    Writer& writer = lane.writer;
    if (!writer.image || writer.gone) continue;
    writer.gone = !IsCurrent(writer) || IsGone(writer.task);
    if (!writer.gone) writer.image->last_seen = ingest_.SinceStart(now);
    if (!std::exchange(writer.active, false) || writer.gone || !tracks_tasks_ ||
        writer.task.pid == writer.task.tid) {
      continue;
    }
    if (const auto name = ThreadName(writer.task)) Rename(writer, *name, now);
  }
  absl::erase_if(image_by_pid_, [&](const auto& entry) {
    const auto& [pid, image] = entry;
    if (image.use_count() > 1 || !IsGone({pid, pid})) return false;
    End(*image);
    return true;
  });
}

void ShimSource::FreeLanes(Nanoseconds now) {
  for (Lane& lane : lanes_) {
    if (!lane.writer.gone || !lane.reader.empty()) continue;
    if (tracks_tasks_ && IsCurrent(lane.writer)) ingest_.Add(ExitRecord{now, lane.writer.task});
    lane.writer = {};
    lane.reader.Free();
  }
}

}  // namespace cairn
