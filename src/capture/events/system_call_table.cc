#include "capture/events/system_call_table.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <deque>

#include "capture/bpf/protocol.h"

namespace cairn {
namespace {

struct Trait {
  uint8_t SystemCall::* member;
  uint8_t position;
  const char* calls;
};

constexpr const char* kTransfers =
    "read pread64 readv preadv preadv2 write pwrite64 writev pwritev pwritev2";

constexpr auto kTraits = std::to_array<Trait>({
    {&SystemCall::descriptor, 1, kTransfers},
    {&SystemCall::descriptor, 1,
     "close fsync fdatasync sync_file_range syncfs getdents getdents64 ioctl fstat fchmod fchown "
     "ftruncate fallocate lseek flock"},
    {&SystemCall::descriptor, 5, "mmap"},
    {&SystemCall::path, 1,
     "open creat unlink rmdir mkdir rename stat lstat access readlink chmod chown truncate chdir"},
    {&SystemCall::path, 2,
     "openat openat2 unlinkat mkdirat renameat renameat2 newfstatat statx faccessat faccessat2 "
     "readlinkat fchmodat fchmodat2 fchownat utimensat inotify_add_watch"},
    {&SystemCall::bytes, SystemCall::kResult, kTransfers},
    {&SystemCall::bytes, SystemCall::kResult,
     "sendto sendmsg recvfrom recvmsg sendfile splice copy_file_range"},
    {&SystemCall::bytes, 2, "mmap munmap"},
    {&SystemCall::bytes, 3, "mremap"},
    {&SystemCall::address, SystemCall::kResult, "mmap mremap brk"},
    {&SystemCall::address, 1, "munmap futex"},
});

// The build's headers may be older than the kernel. These have the same numbers on all machines.
constexpr uint16_t kFirstRecent = 449;
constexpr const char* kRecent =
    "futex_waitv set_mempolicy_home_node cachestat fchmodat2 map_shadow_stack futex_wake "
    "futex_wait "
    "futex_requeue statmount listmount lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal "
    "setxattrat getxattrat listxattrat removexattrat open_tree_attr file_getattr file_setattr "
    "listns "
    "rseq_slice_yield";

std::vector<SystemCall> BuildTable() {
  static std::deque<std::string> numbered;
  std::vector<SystemCall> table;
  for (uint16_t number = 0; number < CAIRN_SYSTEM_CALLS; ++number) {
    table.push_back({numbered.emplace_back(fmt::format("syscall_{}", number)), number});
  }
  table.back().name = "unknown";
  uint16_t recent = kFirstRecent;
  for (const absl::string_view name : absl::StrSplit(kRecent, ' '))
    table.at(recent++).name = {name.data(), name.size()};
  for (const SystemCall& call : std::initializer_list<SystemCall>{
#include "system_call_numbers.inc"
       }) {
    table.at(call.number) = call;
  }
  for (const auto& [member, position, calls] : kTraits) {
    for (const absl::string_view name : absl::StrSplit(calls, ' ')) {
      const auto call = std::ranges::find(table, std::string(name), &SystemCall::name);
      if (call != table.end()) (*call).*member = position;
    }
  }
  return table;
}

}  // namespace

uint8_t SystemCall::Extras() const {
  return (descriptor != 0 || path != 0 ? CallRecipe::kPath : 0) |
         (bytes != 0 ? CallRecipe::kBytes : 0);
}

std::span<const SystemCall> SystemCalls() {
  static const std::vector<SystemCall> kTable = BuildTable();
  return kTable;
}

const SystemCall* FindSystemCall(std::string_view name) {
  // Scripts may still give the number by which a call went before it had a name.
  const auto found = std::ranges::find_if(SystemCalls(), [&](const SystemCall& call) {
    return call.name == name || (call.number >= kFirstRecent && name.starts_with("syscall_") &&
                                 name == fmt::format("syscall_{}", call.number));
  });
  return found != SystemCalls().end() ? &*found : nullptr;
}

}  // namespace cairn
