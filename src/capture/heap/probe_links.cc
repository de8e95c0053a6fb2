#include "capture/heap/probe_links.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/bpf/heap_protocol.h"
#include "capture/events/uprobes.h"
#include "capture/perf_event.h"

namespace cairn {
namespace {

// The attributes of BPF_LINK_CREATE, which the headers of Linux before 6.6 lack.
struct BulkLink {
  uint32_t program = 0;
  uint32_t target = 0;
  uint32_t attach_type = CAIRN_UPROBE_MULTI;
  uint32_t link_flags = 0;
  const char* path = nullptr;
  const uint64_t* offsets = nullptr;
  const uint64_t* counter_offsets = nullptr;
  const uint64_t* cookies = nullptr;
  uint32_t count = 0;
  uint32_t flags = 0;
  int32_t pid = 0;
  uint32_t unused = 0;

  FileDescriptor Create() const {
    return FileDescriptor(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, this, sizeof *this)));
  }
};

FileDescriptor LoadEmptyProgram() {
  const bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  bpf_prog_load_opts options{.sz = sizeof options};
  options.expected_attach_type = static_cast<bpf_attach_type>(CAIRN_UPROBE_MULTI);
  return FileDescriptor(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "Dual MIT/GPL", code,
                                      std::size(code), &options));
}

}  // namespace

std::optional<std::string> WhyNoProbes() {
  if (!HasUprobes()) return "this kernel has none (CONFIG_UPROBE_EVENTS)";
  if (!LoadEmptyProgram()) return "they need root";
  return std::nullopt;
}

// Before Linux 6.10, such a link took its process for one thread. The fix also began to refuse a
// negative ID before it looks at the path.
bool CanAttachInBulk() {
  const FileDescriptor program = LoadEmptyProgram();
  const uint64_t offset = 0;
  BulkLink link{
      .program = static_cast<uint32_t>(program.get()), .path = "/", .offsets = &offset, .count = 1};
  if (link.Create() || errno != EBADF) return false;
  link.pid = -1;
  return !link.Create() && errno == EINVAL;
}

std::vector<FileDescriptor> AttachProbes(int program, const ProbeGroup& group, pid_t pid,
                                         bool in_bulk) {
  const std::string path = PathInProc(group.binary);
  std::vector<FileDescriptor> links;
  if (in_bulk) {
    links.push_back(BulkLink{
        .program = static_cast<uint32_t>(program),
        .path = path.c_str(),
        .offsets = group.offsets.data(),
        .counter_offsets = group.counter_offsets.empty() ? nullptr : group.counter_offsets.data(),
        .cookies = group.cookies.data(),
        .count = static_cast<uint32_t>(group.offsets.size()),
        .pid = pid == kEveryProcess ? 0 : pid}
                        .Create());
    if (!links.back()) links.clear();
    return links;
  }
  perf_event_attr attributes{.type = UprobeEventType().value_or(0)};
  attributes.uprobe_path = reinterpret_cast<uintptr_t>(path.c_str());
  attributes.disabled = 1;
  for (size_t index = 0; index < group.offsets.size(); ++index) {
    attributes.probe_offset = group.offsets[index];
    if (!group.counter_offsets.empty()) attributes.config = group.counter_offsets[index] << 32;
    const FileDescriptor event =
        TryOpenPerfEvent(attributes, pid, pid == kEveryProcess ? OnlineCpus()[0] : -1);
    bpf_link_create_opts options{.sz = sizeof options};
    options.perf_event.bpf_cookie = group.cookies[index];
    if (event) links.emplace_back(bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options));
    if (!event || !links.back()) return {};
  }
  return links;
}

}  // namespace cairn
