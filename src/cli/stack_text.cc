#include "cli/stack_text.h"

#include <fmt/format.h>

#include <ranges>

#include "base/text.h"

namespace cairn {
namespace {

std::vector<Symbol> ShownSymbolsOf(const CallPaths& paths, PathId path) {
  std::vector<Symbol> symbols;
  for (const SymbolId id : paths.SymbolsOf(path)) {
    if (id != CallPaths::kNoStack) symbols.push_back(paths.symbols()[id]);
  }
  return symbols;
}

}  // namespace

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

void PrintPath(const CallPaths& paths, PathId path, std::string_view indent, Output& out) {
  constexpr size_t kListedFrames = 40;
  std::vector<Symbol> symbols = ShownSymbolsOf(paths, path);
  std::vector<std::string> kernel;
  for (; !symbols.empty() && symbols.back().role == Role::kKernel; symbols.pop_back()) {
    kernel.push_back(symbols.back().name);
  }
  if (!kernel.empty()) out.Line(fmt::format("{}kernel: {}", indent, fmt::join(kernel, " < ")));
  for (const Symbol& symbol : symbols | std::views::reverse | std::views::take(kListedFrames)) {
    out.Line(fmt::format("{}{}", indent, symbol.Decorated()));
  }
  if (symbols.size() > kListedFrames) {
    out.Line(
        fmt::format("{}and {} more; --json lists them", indent, symbols.size() - kListedFrames));
  }
}

}  // namespace cairn
