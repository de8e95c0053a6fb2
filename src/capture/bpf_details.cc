#include "capture/bpf_details.h"

#include <sys/stat.h>

#include <utility>

namespace cairn {
namespace {

static_assert(CAIRN_COMMAND_LINE_BYTES == kMaxCommandLineBytes + 1);

std::vector<CgroupPath> ReadBpfCgroups(ByteReader in) {
  std::vector<CgroupPath> paths;
  std::string path;
  while (!in.done()) {
    if (ByteReader(in).Read<char>() != CAIRN_END_OF_CGROUP) {
      path.insert(0, "/" + std::string(in.CString()));
      continue;
    }
    paths.push_back({in.Take(2).back(), path.empty() ? "/" : std::exchange(path, "")});
  }
  return paths;
}

}  // namespace

DetailsRecord ReadBpfDetails(const cairn_record& record, ByteReader in) {
  const auto details = in.Read<cairn_details>();
  DetailsRecord read{.time = record.time,
                     .pid = record.pid,
                     .at_exec = details.at_exec != 0,
                     .has_same_cgroup = details.has_same_cgroups != 0};
  if (details.parent != 0) read.parent = details.parent;
  read.cgroup = ChooseCgroup(ReadBpfCgroups(in.Slice(details.cgroup_bytes)));
  read.command_line = SplitCommandLine(AsText(in.Take(in.remaining())));
  return read;
}

bool BpfSeesCgroupsAsProcDoes() {
  constexpr ino_t kFirstCgroupNamespace = 0xeffffffb;
  struct stat status{};
  return stat("/proc/self/ns/cgroup", &status) == 0 && status.st_ino == kFirstCgroupNamespace;
}

}  // namespace cairn
