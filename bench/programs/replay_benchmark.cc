// Usage: replay_benchmark FILE CPUS WORKERS SECONDS HAND_OVER_PERCENT
// Feeds the recorder's queue, replay thread, workers and writer, in real time, with the samples of
// so many busy CPUs at 999 Hz. Prints their CPU time for each sample. The stacks are this program's
// own, and the fast walker runs here in place of the kernel's, outside that time.
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include "capture/replay_thread.h"
#include "ingest/segments/segment_writer.h"
#include "machine/linux/live_processes.h"
#include "unwind/fast/native_fast_walker.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's name.
extern "C" void* __libc_stack_end;

namespace cairn {
namespace {

constexpr size_t kStacks = 100'000;
constexpr size_t kFunctions = 1000;
constexpr size_t kShallowest = 10;
constexpr size_t kDeepest = 50;
constexpr Nanoseconds kPeriod = kSecond / 999;
constexpr Nanoseconds kRound = 2 * kMillisecond;
constexpr uint32_t kGeneration = 1;

struct SavedStack {
  Registers registers;
  std::vector<uint8_t> bytes;
  std::vector<uint64_t> frames;  // Empty until the fast walker has finished it once.

  StackCopy Memory(Bytes copy) const {
    return {{{ProcessAddress(registers.Get(HostArchitecture().sp).value_or(0)), copy}}, false};
  }
};

using Path = std::span<const uint16_t>;
void Descend(Path path, SavedStack& stack);

// Taking the frame's address gives it a frame record.
[[gnu::noinline]] void SaveCallersStack(SavedStack& stack) {
  const Architecture& host = HostArchitecture();
  const auto* sp = static_cast<const uint8_t*>(__builtin_dwarf_cfa());
  stack.registers.Set(host.pc, reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  stack.registers.Set(host.sp, reinterpret_cast<uintptr_t>(sp));
  stack.registers.Set(host.fp, *static_cast<const uint64_t*>(__builtin_frame_address(0)));
  stack.bytes.assign(sp, static_cast<const uint8_t*>(__libc_stack_end) + sizeof(uint64_t));
}

template <size_t kNumber>
[[gnu::noinline]] void Function(Path path, SavedStack& stack) {
  Descend(path, stack);
  // This prevents a tail call, and the folding of the functions into one.
  asm volatile("" : : "r"(kNumber));
}

template <size_t... kNumbers>
constexpr auto ListFunctions(std::index_sequence<kNumbers...> /*numbers*/) {
  return std::array<void (*)(Path, SavedStack&), kFunctions>{Function<kNumbers>...};
}

[[gnu::noinline]] void Descend(Path path, SavedStack& stack) {
  static constexpr auto kAll = ListFunctions(std::make_index_sequence<kFunctions>());
  if (path.empty()) return SaveCallersStack(stack);
  kAll.at(path[0])(path.subspan(1), stack);
}

// As in a real program, each stack shares its outer frames with another.
std::vector<SavedStack> SaveStacks(std::mt19937& random) {
  std::vector<SavedStack> stacks(kStacks);
  std::vector<std::vector<uint16_t>> paths(1);
  for (SavedStack& stack : stacks) {
    std::vector<uint16_t> path = paths[random() % paths.size()];
    const size_t depth = kShallowest + random() % (kDeepest - kShallowest);
    path.resize(std::min(path.size(), depth - 1 - random() % 3));
    while (path.size() < depth) path.push_back(random() % kFunctions);
    Descend(path, stack);
    paths.push_back(std::move(path));
  }
  return stacks;
}

// Stands in for the kernel and its rings.
class SyntheticSource : public RecordSource {
 public:
  SyntheticSource(Ingest& ingest, uint32_t cpus, uint32_t hand_over_percent)
      : ingest_(ingest), rings_(cpus), hand_over_percent_(hand_over_percent) {
    for (auto& [record, is_executable] : LiveProcesses().ListMappings(pid_)) {
      record.time = next_time_;
      if (is_executable) ingest.Add(record);
    }
  }

  void SampleUpTo(Nanoseconds now) {
    for (; next_time_ + kPeriod <= now; next_time_ += kPeriod) {
      for (uint32_t cpu = 0; cpu < rings_.size(); ++cpu)
        rings_[cpu].push_back(Sample(next_time_ + kPeriod * cpu / rings_.size(), cpu));
    }
  }
  Nanoseconds sampled_until() const { return next_time_ - 1; }
  uint64_t hand_overs() const { return hand_overs_; }

  void Start() override { next_time_ = Now(); }
  void Drain(RecordQueue& queue) override {
    for (std::vector<Record>& ring : rings_) {
      for (const Record& record : ring) {
        const SavedStack& stack = stacks_[record.stack];
        const Bytes frames(reinterpret_cast<const uint8_t*>(stack.frames.data()),
                           stack.frames.size() * sizeof(uint64_t));
        queue.Push(*this, record.time,
                   {{reinterpret_cast<const uint8_t*>(&record), sizeof record},
                    record.is_hand_over ? stack.bytes : frames});
      }
      ring.clear();
    }
  }

  void Deliver(Bytes bytes) override {
    const auto record = ByteReader(bytes, "a sample").Read<Record>();
    const Bytes rest = bytes.subspan(sizeof record);
    const Generation generation{&tables_.get(), kGeneration};
    StackRecord sample{record.time, {pid_, pid_ + record.cpu}};
    std::optional<StackCopy> copy;
    if (record.is_hand_over) {
      const SavedStack& stack = stacks_[record.stack];
      sample.user = HandOver{stack.registers, &copy.emplace(stack.Memory(rest)), generation};
    } else {
      const std::span frames(reinterpret_cast<const uint64_t*>(rest.data()),
                             rest.size() / sizeof(uint64_t));
      sample.user = FastWalk{frames, StackEnd::kRoot, generation};
    }
    ingest_.AddEvent(kind_, sample, record.cpu, std::array{static_cast<int64_t>(kPeriod)});
  }

 private:
  struct Record {
    Nanoseconds time = 0;
    uint32_t cpu = 0;
    uint32_t stack = 0;
    bool is_hand_over = false;
  };

  Record Sample(Nanoseconds time, uint32_t cpu) {
    const auto number = static_cast<uint32_t>(random_() % stacks_.size());
    SavedStack& stack = stacks_[number];
    if (stack.frames.empty()) {
      const std::optional<Walk> walk = walker_.WalkStack(stack.registers, stack.Memory(stack.bytes),
                                                         kGeneration, kDefaultMaxDepth);
      if (walk) std::ranges::transform(walk->frames, std::back_inserter(stack.frames), PackFrame);
    }
    const bool is_hand_over = stack.frames.empty() || random_() % 100 < hand_over_percent_;
    hand_overs_ += is_hand_over ? 1 : 0;
    return {time, cpu, number, is_hand_over};
  }

  Ingest& ingest_;
  std::vector<std::vector<Record>> rings_;
  const uint32_t hand_over_percent_;
  const uint32_t pid_ = getpid();
  const KindId kind_ = ingest_.builder().AddKind({"Sample", {{"period", FieldType::kDuration}}});
  std::mt19937 random_{1};
  std::vector<SavedStack> stacks_ = SaveStacks(random_);
  const std::unique_ptr<cairn_fast_tables> memory_ = std::make_unique<cairn_fast_tables>();
  WalkerTables tables_{ingest_, *memory_};
  NativeFastWalker walker_{*memory_};
  Nanoseconds next_time_ = Now();
  uint64_t hand_overs_ = 0;
};

void Measure(const char* file, uint32_t cpus, size_t workers, Nanoseconds duration,
             uint32_t hand_over_percent) {
  ProfileBuilder builder;
  Ingest ingest(builder, {{.processes = std::make_shared<LiveProcesses>()}, workers});
  std::ofstream out(file, std::ios::binary);
  SegmentWriter segments(ingest, {}, [&out](Bytes bytes) {
    out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  });
  SyntheticSource source(ingest, cpus, hand_over_percent);
  RecordQueue queue;
  ReplayThread replay(true, [&](const RecordBatch& batch) {
    batch.Deliver();
    ingest.Advance(batch.time());
    segments.Advance();
  });

  const Nanoseconds start = Now();
  Nanoseconds uncounted = Now(CLOCK_PROCESS_CPUTIME_ID);
  ingest.SetStart(start);
  source.Start();
  while (source.sampled_until() < start + duration) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(kRound));
    const Nanoseconds before = Now(CLOCK_THREAD_CPUTIME_ID);
    source.SampleUpTo(Now());
    uncounted += Now(CLOCK_THREAD_CPUTIME_ID) - before;
    source.Drain(queue);
    replay.Post(queue.TakeUpTo(source.sampled_until()));
  }
  replay.AwaitIdle();
  ingest.AwaitStacks();
  const Nanoseconds behind = Now() - source.sampled_until();
  segments.Finish();
  const Nanoseconds cpu = Now(CLOCK_PROCESS_CPUTIME_ID) - uncounted;

  const WrittenTotals& totals = segments.totals();
  const auto samples = static_cast<double>(totals.events());
  fmt::print(
      "{} CPUs, {} workers: {:.0f} ns a sample, {:.2f} of a core; {} samples, {:.2f}% handed over, "
      "{} broken; {:.0f} ms behind at the end\n",
      cpus, workers, static_cast<double>(cpu) / samples, InUnits(cpu, duration), totals.events(),
      100 * static_cast<double>(source.hand_overs()) / samples, totals.broken(),
      InUnits(behind, kMillisecond));
}

}  // namespace
}  // namespace cairn

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("give FILE CPUS WORKERS SECONDS HAND_OVER_PERCENT");
  cairn::Measure(argv[1], std::stoul(argv[2]), std::stoul(argv[3]),
                 std::stoul(argv[4]) * cairn::kSecond, std::stoul(argv[5]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "replay_benchmark: %s\n", error.what());
  return 1;
}
