#include "audit/verify/recorder_walks.h"

#include <ranges>

#include "machine/linux/live_processes.h"

namespace cairn::verify {
namespace {

template <typename Tables>
Tables& TablesIn(const MappedFile& memory) {
  return *reinterpret_cast<Tables*>(memory.data());
}

IngestOptions LiveOptions(const SearchPaths& paths) {
  IngestOptions options;
  options.processes = std::make_shared<LiveProcesses>();
  options.search_paths = paths;
  return options;
}

}  // namespace

RecorderWalks::RecorderWalks(const SearchPaths& paths)
    : ingest_(builder_, LiveOptions(paths)),
      table_memory_(MappedFile::Zeros(sizeof(cairn_fast_tables))),
      excerpt_memory_(MappedFile::Zeros(sizeof(cairn_excerpt_tables))),
      excerpts_(TablesIn<cairn_excerpt_tables>(excerpt_memory_)),
      tables_(ingest_, TablesIn<cairn_fast_tables>(table_memory_)),
      fast_(TablesIn<cairn_fast_tables>(table_memory_)) {}

void RecorderWalks::AnnounceIfChanged(const TracedProcess& process) {
  if (std::exchange(announced_[process.pid()], process.generation()) == process.generation())
    return;
  const auto pid = static_cast<uint32_t>(process.pid());
  const Nanoseconds time = Now();
  ingest_.Add(NameRecord{time, {pid, pid}, "", /*exec=*/true});
  for (MapRecord& map : ReadMappings(pid, ingest_.binaries().processes())) {
    map.time = time;
    ingest_.Add(map);
  }
}

RecorderWalks::Result RecorderWalks::Take(pid_t thread, const Registers& registers,
                                          const TracedProcess& process) {
  AnnounceIfChanged(process);
  const Generation generation{&tables_.get(), process.generation(), kEndOfTime, &excerpts_};
  StackRecord record{Now(), {static_cast<uint32_t>(process.pid()), static_cast<uint32_t>(thread)}};
  fast_.UseExcerpts(TablesIn<cairn_excerpt_tables>(excerpt_memory_), record.task.pid, record.time);
  const std::optional<Walk> fast =
      fast_.WalkStack(registers, process, generation.number, ingest_.options().max_depth);
  std::vector<uint64_t> packed;
  if (fast) {
    std::ranges::transform(fast->frames, std::back_inserter(packed), PackFrame);
    record.user = FastWalk{packed, fast->end, generation};
  } else {
    record.user = HandOver{registers, &process, generation, {.is_held_still = true}};
    std::get<HandOver>(record.user).last_fast_frame = fast_.last_frame();
  }
  ingest_.StackNow(record);
  const RecentStack& stack = *ingest_.StateOf(record.task).recent;
  Result result{{.end = stack.end}, fast.has_value()};
  for (const RecentStack::Level& level : std::views::reverse(stack.levels))
    result.walk.frames.push_back(UnpackFrame(level.frame.packed));
  return result;
}

}  // namespace cairn::verify
