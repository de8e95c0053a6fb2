#include "capture/heap/probe_source.h"

#include <fcntl.h>

#include <cstring>
#include <set>

#include "base/error.h"
#include "capture/perf_event.h"
#include "capture/running_tasks.h"

namespace cairn {
namespace {

constexpr size_t kMaxProcesses = 256;

uint64_t FlagsOf(const ProbeSite& site) {
  const auto starts = [&](heap::Shape shape) { return site.entry && site.entry->shape == shape; };
  return (starts(heap::Shape::kPosixMemalign) ? CAIRN_HEAP_KEEP_POINTER : 0) |
         (site.ends_posix_memalign ? CAIRN_HEAP_READ_POINTER : 0) |
         (starts(heap::Shape::kPool) ? CAIRN_HEAP_READ_POOL : 0);
}

// A bulk link finds a process's memory through its main thread, whereas a single probe takes any.
bool HasMainThreads(const Target& target) {
  return std::ranges::all_of(target.tasks, [](TaskId task) {
    return task.pid != task.tid || LiveThreadOf(task.pid).value_or(task.pid) == task.pid;
  });
}

}  // namespace

ProbeSource::ProbeSource(std::vector<ProbeSite> sites, const Target& target, bool per_process,
                         TraceContext& context, HeapChanges& changes, uint64_t sample_bytes)
    : sites_(std::move(sites)),
      per_process_(per_process),
      in_bulk_(CanAttachInBulk() && (!per_process || HasMainThreads(target))),
      context_(context),
      calls_(context.ingest, changes, sample_bytes) {
  AddProbe(false, changes.events().kind());
  AddProbe(true, changes.events().kind());
  context.followed.on_exit.emplace_back([this](const ExitRecord& exit) { OnExit(exit); });
}

void ProbeSource::AddProbe(bool with_stack, KindId kind) {
  Probe probe{
      .name = "the allocator", .user_stack = with_stack, .kernel_stack = false, .kinds = {kind}};
  probe.hook = Hook::kHeapCall;
  probe.cheaper_choice = per_process_
                             ? "start the program with `cairn record --heap -- COMMAND`, which "
                               "needs none, or with --heap-sample 512K, which costs least"
                             : "--heap needs none where malloc comes from a shared library, and "
                               "pools report themselves through cairn/heap.h";
  probe.attaches_in_bulk = in_bulk_;
  probe.on_loaded = [this, with_stack](int program, uint16_t index) {
    program_ = program;
    probe_indexes_[with_stack ? 1 : 0] = index;
  };
  probe.handle = [this](const RawEvent& event) {
    cairn_heap_call call{};
    std::memcpy(&call, event.payload.data(), std::min(sizeof call, event.payload.size()));
    calls_.Add(sites_.at(call.site), call, event);
  };
  context_.probes.push_back(std::move(probe));
}

// Exits come first, so that no call is seen to begin and then not to end.
void ProbeSource::MakeGroups() {
  std::map<std::string, ProbeGroup> groups;
  for (const bool entries : {false, true}) {
    for (uint64_t index = 0; index < sites_.size(); ++index) {
      const ProbeSite& site = sites_[index];
      if (site.entry.has_value() != entries) continue;
      ProbeGroup& group = groups[site.binary];
      group.offsets.push_back(site.offset.value);
      group.cookies.push_back(probe_indexes_[entries ? 1 : 0] | FlagsOf(site) |
                              index << CAIRN_HEAP_SITE_SHIFT);
    }
  }
  for (auto& [binary, group] : groups) {
    group.binary = FileDescriptor(open(binary.c_str(), O_PATH | O_CLOEXEC));
    if (group.binary) groups_.push_back(std::move(group));
  }
}

std::optional<ProbeSource::Links> ProbeSource::Attach(pid_t pid) {
  Links all;
  const std::optional<uint32_t> thread = pid != kEveryProcess ? LiveThreadOf(pid) : std::nullopt;
  if (!in_bulk_) all.thread = thread;
  has_lapsed_ |= in_bulk_ && thread && *thread != static_cast<uint32_t>(pid);
  const pid_t task = all.thread ? static_cast<pid_t>(*all.thread) : pid;
  for (const ProbeGroup& group : groups_) {
    std::vector<FileDescriptor> links = AttachProbes(program_, group, task, in_bulk_);
    if (links.empty() && errno != ESRCH) return std::nullopt;
    std::ranges::move(links, std::back_inserter(all.open));
  }
  return all;
}

// Closing a link waits for the kernel's readers.
void ProbeSource::Close(Links links) {
  closing_.push_back(
      std::async(std::launch::async, [owned = std::move(links.open)]() mutable { owned.clear(); }));
}

void ProbeSource::Start() {
  MakeGroups();
  std::set<pid_t> pids;
  for (const auto& [tid, pid] : context_.followed.pid_by_tid)
    pids.insert(per_process_ ? static_cast<pid_t>(pid) : kEveryProcess);
  for (const pid_t pid : pids) {
    std::optional<Links> links = Attach(pid);
    if (!links) FailWithErrno("cannot put probes on the allocator");
    links_by_pid_[pid] = std::move(*links);
  }
}

void ProbeSource::Update() {
  if (!per_process_ || groups_.empty()) return;
  closing_.remove_if([](const std::future<void>& closed) {
    return closed.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  for (const auto& [tid, id] : context_.followed.pid_by_tid) {
    const auto pid = static_cast<pid_t>(id);
    if (links_by_pid_.contains(pid)) continue;
    if (!std::exchange(warned_of_children_, true)) {
      context_.warn(
          fmt::format("with -p, a new process gets its probes a moment after it starts, and only "
                      "{} have them at once",
                      kMaxProcesses));
    }
    if (links_by_pid_.size() + closing_.size() >= kMaxProcesses) return;
    links_by_pid_[pid] = Attach(pid).value_or(Links());
  }
}

void ProbeSource::OnExit(const ExitRecord& exit) {
  const bool ends_process = context_.followed.IsLastOfProcess(exit.task);
  calls_.EndThread(exit, ends_process);
  const auto pid = static_cast<pid_t>(exit.task.pid);
  const auto links = links_by_pid_.find(pid);
  if (links == links_by_pid_.end()) return;
  if (ends_process) return Close(std::move(links_by_pid_.extract(links).mapped()));
  if (links->second.thread != exit.task.tid || !LiveThreadOf(pid)) return;
  has_lapsed_ = true;
  Close(std::exchange(links->second, Attach(pid).value_or(Links())));
}

}  // namespace cairn
