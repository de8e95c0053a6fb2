#include "shim/filters.h"

#include <linux/seccomp.h>

#include <cstring>
#include <span>

#include "shim/filter_program.h"
#include "shim/system.h"

namespace cairn::heap {
namespace {

// The programs lie one after another, each behind an instruction that holds only its length.
sock_filter g_code[PassedFilters::kLength];
std::atomic<uint32_t> g_length;
// With those that are stored once for several threads, or did not fit.
std::atomic<uint32_t> g_count;
std::atomic<bool> g_overflowed;
std::atomic<bool> g_adding;

bool AnyProgram(auto is_wanted) {
  const uint32_t length = g_length;
  for (uint32_t at = 0; at < length; at += 1 + g_code[at].k) {
    if (g_code[at].k >= length - at) return true;
    if (is_wanted(std::span<const sock_filter>(&g_code[at + 1], g_code[at].k))) return true;
  }
  return false;
}

bool Permits(long number, const uint64_t* arguments) {
  seccomp_data call{static_cast<int>(number), kAuditArchitecture,
                    reinterpret_cast<uint64_t>(&Permits)};
  std::memcpy(call.args, arguments, sizeof call.args);
  return !g_overflowed && !AnyProgram([&](auto program) { return !Allows(program, call); });
}

// False if there is no room.
bool Append(const void* code, uint32_t length, bool with_header) {
  uint32_t at = g_length;
  if (length + uint64_t{with_header} > PassedFilters::kLength - at) return false;
  if (with_header) g_code[at++].k = length;
  std::memcpy(&g_code[at], code, length * sizeof *g_code);
  g_length = at + length;
  return true;
}

// It gives up in the end, since a forked child inherits the state of threads that it does not have.
void AwaitBriefly(auto is_done) {
  constexpr timespec kPause = {0, 1'000'000};
  std::atomic<uint32_t> never = 0;
  for (int round = 0; round < 500 && !is_done(); ++round) WaitWhile(never, 0, &kPause);
}

}  // namespace

bool HasFilters() { return g_count > 0; }

void AddFilter(const sock_fprog& filter, bool for_all_threads, bool (*install)(void*),
               void* context) {
  AwaitBriefly([] { return !g_adding.exchange(true); });
  const uint32_t old_length = g_length;
  const bool had_overflowed = g_overflowed;
  const bool is_known = AnyProgram([&](auto program) {
    return program.size() == filter.len &&
           std::memcmp(program.data(), filter.filter, program.size_bytes()) == 0;
  });
  if (!is_known && !Append(filter.filter, filter.len, true)) g_overflowed = true;
  g_permits = Permits;
  // Another thread may be about to make a call that only the earlier filters allow.
  if (for_all_threads) AwaitBriefly([] { return g_calls_under_way == 0; });
  if (install(context)) {
    ++g_count;
  } else {
    g_length = old_length;
    g_overflowed = had_overflowed;
  }
  g_adding = false;
}

void PassFiltersOn(Session& session) {
  const uint32_t count = g_count;
  const uint32_t length = g_length;
  if (count == 0) return;
  for (PassedFilters& passed : session.filters) {
    if (passed.count == count && passed.length == length &&
        std::memcmp(passed.code, g_code, length * sizeof *g_code) == 0) {
      return;
    }
    if (passed.taken.exchange(true)) continue;
    std::memcpy(passed.code, g_code, length * sizeof *g_code);
    passed.length = length;
    passed.count = count;
    return;
  }
}

// A new program cannot tell which process passed its filters on, so it heeds all that could have.
bool InheritFilters(const Session& session, uint32_t count) {
  for (const PassedFilters& passed : session.filters) {
    if (passed.count < count) continue;
    if (!Append(passed.code, passed.length, false)) return false;
    g_count = count;
    g_permits = Permits;
  }
  return HasFilters();
}

}  // namespace cairn::heap
