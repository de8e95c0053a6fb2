#include "analysis/waiting/wait_site.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <ranges>

#include "analysis/transform/wall_time.h"
#include "profile/waits.h"

namespace cairn {
namespace {

const Symbol& LastOf(const CallPaths& paths, PathId path) {
  return paths.symbols()[paths.nodes()[path].symbol];
}

// The result is the path itself if all of it is unwanted.
PathId Without(const CallPaths& paths, PathId path, auto is_unwanted) {
  PathId rest = path;
  while (rest != CallPaths::kEmpty && is_unwanted(LastOf(paths, rest)))
    rest = paths.nodes()[rest].caller;
  return rest == CallPaths::kEmpty || LastOf(paths, rest).role == Role::kMarker ? path : rest;
}

// "WaitOnLock" gives " wait on lock ". Template arguments are left out.
std::string WordsOf(std::string_view name) {
  std::string words = " ";
  int depth = 0;
  char last = ' ';
  for (const char letter : name) {
    depth += (letter == '<' ? 1 : 0) - (letter == '>' ? 1 : 0);
    if (depth > 0) continue;
    const bool is_letter = absl::ascii_isalpha(letter);
    if (!is_letter || (absl::ascii_isupper(letter) && absl::ascii_islower(last))) words += ' ';
    if (is_letter) words += absl::ascii_tolower(letter);
    last = letter;
  }
  return words + ' ';
}

}  // namespace

PathId InProgram(const CallPaths& paths, PathId path) {
  return Without(paths, path, [](const Symbol& symbol) {
    return symbol.role == Role::kKernel || symbol.name == kBlockedFrame ||
           symbol.name == kReadyFrame;
  });
}

PathId UpToAsker(const CallPaths& paths, PathId path) {
  static const RE2 kWrapper(R"(<?(std|core|__gnu_cxx)::|__gthread_|(java|jdk|sun)\.)");
  path = InProgram(paths, path);
  if (path == CallPaths::kEmpty) return path;
  path = Without(paths, path, [](const Symbol& symbol) { return !IsInterpreted(symbol.role); });
  const std::string& library = LastOf(paths, path).module;
  const bool is_shared =
      !IsInterpreted(LastOf(paths, path).role) && library.find(".so") != std::string::npos;
  return Without(paths, path, [&](const Symbol& symbol) {
    re2::StringPiece name(symbol.name);
    return (is_shared && symbol.module == library) || symbol.role == Role::kLabel ||
           RE2::Consume(&name, kWrapper);
  });
}

PathId WithoutEventLoop(const CallPaths& paths, PathId path) {
  static const RE2 kAnyEvent(" (e?poll|ppoll|p?select|latch|wait +event) ");
  return Without(paths, path, [](const Symbol& symbol) {
    return RE2::PartialMatch(WordsOf(symbol.name), kAnyEvent);
  });
}

std::string_view NameOf(WaitKind kind) {
  constexpr std::array<std::string_view, 3> kNames = {"lock", "other", "idle"};
  return kNames.at(static_cast<size_t>(kind));
}

WaitKind KindOfWait(const CallPaths& paths, PathId path, std::string_view lock, bool has_holder) {
  constexpr size_t kTellingFrames = 12;
  static const RE2 kLock(
      " (lock|mutex|rwlock|rdlock|wrlock|lwlock|flock|lockf|rwsem|gil|synchronizer|contended) ");
  static const RE2 kWorkless(" (cond|condition|condvar|queue|join|park|idle|notesleep) ");
  // Locks are built on these, and so are waits for work.
  static const RE2 kGeneral(" (futex|sem|semop|semtimedop|semaphore|e?poll|ppoll|p?select) ");
  static const RE2 kInput(
      " (nanosleep|accept|do "
      "+wait|waitpid|waitid|pause|sigsuspend|sigwait|sigtimedwait|recv|recvmsg|"
      "recvfrom|getevents|cqring|(pipe|tty|eventfd|timerfd|signalfd|inotify) +read) ");
  static const RE2 kDisk(" io +schedule ");
  std::string kernel;
  std::vector<std::string> user;  // Innermost first.
  for (; path != CallPaths::kEmpty && user.size() < kTellingFrames;
       path = paths.nodes()[path].caller) {
    const Symbol& symbol = LastOf(paths, path);
    (symbol.role == Role::kKernel ? kernel : user.emplace_back()) += WordsOf(symbol.name);
  }
  const auto has = [](const std::string& words, const RE2& pattern) {
    return RE2::PartialMatch(words, pattern);
  };
  if (has_holder || lock.starts_with('/')) return WaitKind::kLock;
  if (has(kernel, kDisk)) return WaitKind::kOther;
  // A thread that was found blocked has no kernel frames.
  std::string call = kernel;
  if (call.empty()) {
    for (const std::string& words : user | std::views::take(3)) call += words;
  }
  if (has(call, kInput) || (kernel.empty() && call.find(" read ") != std::string::npos))
    return WaitKind::kIdle;
  if (lock.empty() && !has(call, kGeneral) && !has(call, kWorkless))
    return has(call, kLock) ? WaitKind::kLock : WaitKind::kOther;
  // A function that calls a lock may have any name. But where a lock is built on something else,
  // or a queue on a lock, the outermost name tells what for.
  WaitKind kind = has(WordsOf(lock), kLock) && !has(WordsOf(lock), kWorkless) ? WaitKind::kLock
                                                                              : WaitKind::kIdle;
  bool is_built_on_other = false;
  for (const std::string& words : user) {
    const bool is_workless = has(words, kWorkless);
    if (is_workless) kind = WaitKind::kIdle;
    if (!is_workless && has(words, kLock)) {
      if (!is_built_on_other) return WaitKind::kLock;
      kind = WaitKind::kLock;
    }
    is_built_on_other |=
        is_workless || (has(words, kGeneral) && words.find(" futex ") == std::string::npos);
  }
  return kind;
}

WaitKind WaitKinds::Of(const SwitchRow& row) {
  if (row.state != waits::kBlocked) return WaitKind::kOther;
  const PathId path = paths_.PathOf(row.stack);
  const auto [entry, is_new] = known_.try_emplace({path, row.lock, row.holder.has_value()});
  if (is_new) entry->second = KindOfWait(paths_, path, row.lock, row.holder.has_value());
  return entry->second;
}

std::string_view DeviceIn(const CallPaths& paths, PathId waker) {
  static const RE2 kDisk("^(blk|bio|nvme|scsi|virtblk)_|_end_(io|bio)");
  static const RE2 kNetwork("^(net_rx_action|napi_|tcp_v[46]_rcv|udp_rcv)");
  for (; waker != CallPaths::kEmpty; waker = paths.nodes()[waker].caller) {
    const Symbol& symbol = LastOf(paths, waker);
    if (symbol.role != Role::kKernel) break;
    if (RE2::PartialMatch(symbol.name, kDisk)) return "the disk";
    if (RE2::PartialMatch(symbol.name, kNetwork)) return "the network";
  }
  return "";
}

}  // namespace cairn
