#include "analysis/stacks/path_text.h"

#include <fmt/core.h>

#include "base/text.h"

namespace cairn {

std::vector<Symbol> ShownSymbolsOf(const CallPaths& paths, PathId path) {
  std::vector<Symbol> symbols;
  for (const SymbolId id : paths.SymbolsOf(path)) {
    if (id != CallPaths::kNoStack) symbols.push_back(paths.symbols()[id]);
  }
  return symbols;
}

std::string MillisecondsText(Nanoseconds time) {
  return MillisecondsNumber(static_cast<int64_t>(time)) + " ms";
}

std::string ThreadAndProcessText(const Profile& profile, ThreadId id) {
  const Thread& thread = profile.threads[id];
  const Process& process = profile.processes[thread.process];
  if (thread.tid == process.pid) return fmt::format("{} ({})", process.name, process.pid);
  return fmt::format("{} ({}) of {} ({})", thread.name, thread.tid, process.name, process.pid);
}

Json& SetThread(const Profile& profile, ThreadId id, Json& entry) {
  const Thread& thread = profile.threads[id];
  const Process& process = profile.processes[thread.process];
  return entry.Set("pid", process.pid)
      .Set("process", process.name)
      .Set("tid", thread.tid)
      .Set("thread", thread.name);
}

Json PathJson(const CallPaths& paths, PathId path) {
  Json frames = Json::Array();
  for (const Symbol& symbol : ShownSymbolsOf(paths, path)) frames.Push(symbol.Decorated());
  return frames;
}

}  // namespace cairn
