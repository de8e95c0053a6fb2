#include "capture/kernel_capture.h"

#include <cstddef>

#include "capture/bpf_details.h"
#include "capture/bpf_interpreters.h"
#include "capture/bpf_kernel_namer.h"
#include "capture/bpf_programs.h"
#include "capture/command_hold.h"
#include "profile/facts.h"
#include "unwind/fast/native_fast_walker.h"

namespace cairn {
namespace {

// Serving a hand-over publishes rules that spare later ones, so a round passes on only a few, and
// does not make them wait while a full ring is copied.
constexpr size_t kQueuedHandOverBytes = 1 << 20;
constexpr size_t kAllQueuedBytes = 24 << 20;

bool IsHandOver(const cairn_record& record) { return record.type >= CAIRN_RECORD_HAND_OVER; }

std::span<const uint64_t> TakeWords(ByteReader& in, size_t count) {
  return {reinterpret_cast<const uint64_t*>(in.Take(count * sizeof(uint64_t)).data()), count};
}

// Takes the pieces at the start of a hand-over. Those of code go into `code`.
std::vector<StackCopy::Piece> TakePieces(ByteReader& in, CodeAtSample& code) {
  std::vector<StackCopy::Piece> pages;
  for (;;) {
    const auto type = ByteReader(in).Read<uint8_t>();
    if (type == CAIRN_RECORD_PIECE) {
      const auto* page = reinterpret_cast<const cairn_piece*>(in.Take(sizeof(cairn_piece)).data());
      pages.push_back({ProcessAddress(page->address), page->bytes});
    } else if (type == CAIRN_RECORD_CODE_PIECE) {
      const auto piece = in.Read<cairn_code_piece>();
      const ModuleAddress start(piece.address);
      if (code.copies.empty() || code.copies.back().range().end != start)
        code.copies.push_back({start});
      std::vector<uint8_t>& bytes = code.copies.back().bytes;
      bytes.insert(bytes.end(), piece.bytes, piece.bytes + piece.size);
    } else {
      return pages;
    }
  }
}

void ReadHandOverWords(std::span<const uint64_t> words, HandOver& hand_over) {
  static_assert(sizeof(ReplacedReturn) == sizeof(cairn_replaced_return));
  ByteReader in(BytesOf(words), "a hand-over");
  for (Register number = 0; number <= CAIRN_FAST_REGISTERS; ++number)
    hand_over.registers.Set(number, in.Read<uint64_t>());
  hand_over.own_stack = in.Read<ProcessRange>();
  hand_over.last_fast_frame = in.Read<uint64_t>();
  while (!in.done()) hand_over.replaced_returns.push_back(in.Read<ReplacedReturn>());
}

// As in the full walker, the frames past a guess count only if the walk then comes to its end.
std::span<const uint64_t> UpToGuess(std::span<const uint64_t> frames) {
  const auto guess = std::ranges::find_if(frames, [](uint64_t frame) {
    return UnpackFrame(frame).source == FrameSource::kFramePointer;
  });
  return guess == frames.end() ? frames : frames.first(guess - frames.begin() + 1);
}

class KernelCapture : public RecordSource {
 public:
  KernelCapture(const Target& target, std::span<const Probe> probes, Ingest& ingest,
                const Footprint& footprint)
      : probes_(probes),
        ingest_(ingest),
        hold_(target.held_pid),
        programs_(target, probes, ingest.options(), footprint),
        excerpts_(programs_.excerpts()),
        tables_(ingest, programs_.tables(), programs_.sizes().table_entries),
        interpreters_(programs_, ingest),
        first_reader_(ingest.interpreters().NewReaders(programs_.CountSlots())),
        last_walked_(programs_.CountSlots()),
        lost_(probes.size()) {
    if (ingest.options().sources.IsPlainFramePointers())
      ingest.interpreters().SetObstacle("with --unwinder fp alone, their places are not known");
    const auto program = std::make_shared<FileDescriptor>(programs_.ShareNamingProgram());
    ingest.binaries().kernel().PreferNamer([program] { return OpenBpfKernelNamer(*program); });
    hold_.Arm(programs_.pid_to_hold());
  }

  ~KernelCapture() override { hold_.Disarm(); }

  std::vector<int> Descriptors() const override { return {programs_.cpu_rings_descriptor()}; }
  std::vector<int> PatientDescriptors() const override {
    return {programs_.hand_over_descriptor()};
  }
  void Start() override {
    skipped_ = programs_.CountSkipped();
    programs_.SetEnabled(true);
  }
  void Stop() override {
    programs_.SetEnabled(false);
    hold_.Disarm();
    skipped_ = programs_.CountSkipped() - skipped_;
  }
  void AddCpu(int cpu, std::span<const TaskId> /*tasks*/) override {
    programs_.AddCpu(cpu, probes_);
  }
  void NoteCommandStopped() override {
    if (hold_.pid() == 0) return;
    const ProcessState& process = *ingest_.StateOf({hold_.pid(), hold_.pid()}).process;
    hold_.LetGo(process.interpreter || process.java);
  }
  void Finish(Nanoseconds /*end*/) override {
    ingest_.AddLoss(losses::kSkippedProbes, skipped_);
    ingest_.AddLoss(losses::kUnfollowed, programs_.CountUnfollowed());
  }

  void Drain(RecordQueue& queue) override {
    const auto push = [&](Bytes bytes) { Queue(bytes, queue); };
    programs_.AcknowledgeWakes();
    QueueLostMoves(queue);
    queue.DrainRing(programs_.hand_over_ring(), kQueuedHandOverBytes, push);
    const std::span<BpfRing> rings = programs_.cpu_rings();
    for (BpfRing& ring : rings) queue.DrainRing(ring, kAllQueuedBytes / rings.size(), push);
  }

  void EndBatch(Nanoseconds time) override {
    for (size_t probe = 0; probe < probes_.size(); ++probe) {
      const uint64_t before =
          std::exchange(lost_[probe], programs_.LostOf(probe) + interpreters_.LostOf(probe));
      if (lost_[probe] > before) probes_[probe].CountLoss(ingest_, time, lost_[probe] - before);
      programs_.SetStride(probe, probes_[probe].stride);
    }
    interpreters_.ForgetEnded(time);
    ingest_.AddLoss(losses::kThrottles, programs_.TakeThrottles());
    ingest_.builder().SetFact(facts::kFinishedInKernel, std::to_string(finished_));
    ingest_.builder().SetFact(facts::kHandedOver, std::to_string(handed_over_));
  }

  RecordSubject SubjectOf(Bytes bytes) const override {
    ByteReader in(bytes, "a BPF record");
    for (uint8_t type = 0; (type = ByteReader(in).Read<uint8_t>()) >= CAIRN_RECORD_PIECE;)
      in.Take(type == CAIRN_RECORD_PIECE ? sizeof(cairn_piece) : sizeof(cairn_code_piece));
    const auto record = in.Read<cairn_record>();
    if (record.type == CAIRN_RECORD_MOVE && record.pid == 0) return {};
    using enum RecordSubject::Role;
    return {record.type == CAIRN_RECORD_DETAILS ? kChange : kNeed, record.pid};
  }

  void Deliver(Bytes bytes) override {
    // A hand-over waits in the queue as its pieces, and then its record.
    ByteReader in(bytes, "a BPF record");
    CodeAtSample code;
    std::vector<StackCopy::Piece> pages = TakePieces(in, code);
    const auto record = in.Read<cairn_record>();
    if (record.type == CAIRN_RECORD_DETAILS) return ingest_.Add(ReadBpfDetails(record, in));
    if (record.type == CAIRN_RECORD_MOVE) return DeliverMove(record);
    std::span<const uint64_t> user = TakeWords(in, record.user_words - record.section_words);
    const std::span<const uint64_t> sections = TakeWords(in, record.section_words);
    RawEvent& event = delivered_;
    event.stack.time = record.time;
    event.stack.task = {record.pid, record.tid != 0 ? record.tid : record.pid};
    event.stack.kernel = TakeWords(in, record.kernel_words);
    event.cpu = record.cpu;
    event.period = record.period;
    event.address = record.address;
    event.payload = in.Take(in.remaining());
    ReadSections(record, sections, event.stack);
    if (record.generation != 0 && (IsHandOver(record) || record.type == CAIRN_RECORD_CHAIN)) {
      programs_.SetLabelUse(record.generation, ingest_.UsesLabels(event.stack.task, record.time));
    }
    if (record.type == CAIRN_RECORD_WHOLE || record.type == CAIRN_RECORD_TOO_DEEP) {
      ++finished_;
      user = WithSharedFrames(record, user);
    }
    if (record.type == CAIRN_RECORD_OVERLOAD || IsHandOver(record)) ++handed_over_;
    // A waker that is not recorded has no generation, and gets no tables.
    const Generation generation =
        record.generation != 0
            ? Generation{&tables_.get(), record.generation, record.generation_start, &excerpts_}
            : Generation();
    std::optional<StackCopy> copy;
    if (IsHandOver(record)) {
      copy.emplace(std::move(pages), record.type == CAIRN_RECORD_LIMITED_HAND_OVER);
      event.stack.user = HandOver{{}, &*copy, generation, std::move(code)};
      ReadHandOverWords(user, std::get<HandOver>(event.stack.user));
    } else {
      SetWalkedStack(record, user, event.stack);
      if (auto* fast = std::get_if<FastWalk>(&event.stack.user)) fast->generation = generation;
    }
    probes_[record.probe].handle(event);
  }

 private:
  struct Pieces {
    Nanoseconds time = 0;
    std::vector<uint8_t> bytes;
  };

  // The result lasts until the next call.
  std::span<const uint64_t> WithSharedFrames(const cairn_record& record,
                                             std::span<const uint64_t> inner) {
    std::vector<uint64_t>& frames = last_walked_[record.slot];
    const size_t depth = inner.size() + record.shared_frames;
    if (depth > frames.size()) frames.insert(frames.begin(), depth - frames.size(), 0);
    const std::span<uint64_t> stack = std::span(frames).last(depth);
    std::copy_n(inner.data(), inner.size(), stack.data());
    return stack;
  }

  static void SetWalkedStack(const cairn_record& record, std::span<const uint64_t> words,
                             StackRecord& stack) {
    switch (record.type) {
      case CAIRN_RECORD_NO_USER_STACK: stack.user = StackEnd::kNoUserStack; break;
      case CAIRN_RECORD_ENTERING_KERNEL: stack.user = StackEnd::kEnteringKernel; break;
      case CAIRN_RECORD_WHOLE: stack.user.emplace<FastWalk>() = {words, StackEnd::kRoot}; break;
      case CAIRN_RECORD_TOO_DEEP: stack.user = FastWalk{words, StackEnd::kDepthLimit}; break;
      case CAIRN_RECORD_OVERLOAD:
        stack.user = FastWalk{UpToGuess(words), StackEnd::kOverload};
        break;
      case CAIRN_RECORD_CHAIN: stack.user = CallChain{words}; break;
      case CAIRN_RECORD_32_BIT_CHAIN:
        stack.user = CallChain{words, StackEnd::kUnsupportedAbi};
        break;
      default: stack.user = StackEnd::kNotWalked;
    }
  }

  void ReadSections(const cairn_record& record, std::span<const uint64_t> rest,
                    StackRecord& stack) {
    stack.labels = {};
    stack.runtime = nullptr;
    stack.java = nullptr;
    std::span<const uint64_t> starts;
    while (!rest.empty()) {
      const uint64_t type = rest[0] >> 32;
      const std::span<const uint64_t> words = rest.subspan(1, static_cast<uint32_t>(rest[0]));
      rest = rest.subspan(1 + words.size());
      if (type == CAIRN_SECTION_LABELS) {
        stack.labels = {reinterpret_cast<const FoundLabel*>(words.data()),
                        words.size_bytes() / sizeof(FoundLabel)};
      } else if (type == CAIRN_SECTION_FRAME_STARTS) {
        starts = words;
      } else if (type == CAIRN_SECTION_JAVA) {
        stack.java = Interpreters::SightingIn(words, *ingest_.StateOf(stack.task).process);
      } else {
        stack.runtime = ingest_.interpreters().Decode(first_reader_ + record.slot, words,
                                                      ingest_.StateOf(stack.task), record.time);
      }
    }
    if (!stack.runtime &&
        (record.user_words == 0 || record.time >= ingest_.interpreters().last_attached()))
      return;
    // After an exec, the reader goes by the earlier program until the recorder has heard of it.
    ThreadState& thread = ingest_.StateOf(stack.task);
    const Interpreter* interpreter = thread.process->interpreter.get();
    if (!stack.runtime || interpreter == nullptr ||
        interpreter->description.serial != stack.runtime->serial) {
      stack.runtime = Interpreters::UnreadAt(*thread.process, record.time);
      return;
    }
    ingest_.interpreters().Adopt(*stack.runtime, thread);
    stack.runtime->frame_starts = std::vector<ProcessAddress>(starts.begin(), starts.end());
  }

  // A move that was lost could have been any process's, so it stands as a record of process zero.
  void QueueLostMoves(RecordQueue& queue) {
    const Nanoseconds since = std::exchange(moves_counted_at_, Now());
    const uint64_t before = std::exchange(lost_moves_, programs_.CountLostMoves());
    if (lost_moves_ == before) return;
    const cairn_record gap{
        .type = CAIRN_RECORD_MOVE, .time = since, .period = lost_moves_ - before, .address = Now()};
    queue.Push(*this, since, {{reinterpret_cast<const uint8_t*>(&gap), sizeof gap}});
  }

  void DeliverMove(const cairn_record& record) {
    if (record.pid != 0)
      return ingest_.Add(MoveRecord{record.time, record.pid, ProcessAddress(record.address)});
    ingest_.Add(GapRecord{record.time, record.address});
    ingest_.AddLoss(losses::kMappingEvents, record.period);
  }

  // Pieces of an earlier hand-over that was given up are dropped.
  std::vector<uint8_t>& PiecesOf(uint16_t slot, Nanoseconds time) {
    Pieces& pieces = pieces_[slot];
    if (std::exchange(pieces.time, time) != time) pieces.bytes.clear();
    return pieces.bytes;
  }

  void Queue(Bytes bytes, RecordQueue& queue) {
    static_assert(offsetof(cairn_record, slot) == offsetof(cairn_piece, slot) &&
                  offsetof(cairn_record, time) == offsetof(cairn_piece, time) &&
                  offsetof(cairn_record, slot) == offsetof(cairn_code_piece, slot) &&
                  offsetof(cairn_record, time) == offsetof(cairn_code_piece, time));
    const auto record = ByteReader(bytes, "a BPF record").Read<cairn_record>();
    if (record.type >= CAIRN_RECORD_PIECE) {
      std::vector<uint8_t>& pieces = PiecesOf(record.slot, record.time);
      pieces.insert(pieces.end(), bytes.begin(), bytes.end());
    } else if (IsHandOver(record)) {
      queue.Push(*this, record.time, {PiecesOf(record.slot, record.time), bytes});
      queue.NoteWaking();
    } else {
      queue.Push(*this, record.time, {bytes});
    }
  }

  std::span<const Probe> probes_;
  Ingest& ingest_;
  CommandHold hold_;
  BpfPrograms programs_;
  ExcerptTables excerpts_;
  WalkerTables tables_;
  BpfInterpreters interpreters_;
  uint64_t first_reader_;  // Each slot has one.
  // These three are the draining thread's.
  absl::flat_hash_map<uint16_t, Pieces> pieces_;
  uint64_t lost_moves_ = 0;
  Nanoseconds moves_counted_at_ = Now();
  RawEvent delivered_;  // It is large, and clearing a new one for each record would be slow.
  std::vector<std::vector<uint64_t>> last_walked_;  // By slot. The root is at the end.
  std::vector<uint64_t> lost_;
  uint64_t skipped_ = 0;
  uint64_t finished_ = 0;
  uint64_t handed_over_ = 0;
};

}  // namespace

std::unique_ptr<RecordSource> OpenKernelCapture(const Target& target, std::span<const Probe> probes,
                                                Ingest& ingest, const Footprint& footprint) {
  return std::make_unique<KernelCapture>(target, probes, ingest, footprint);
}

}  // namespace cairn
