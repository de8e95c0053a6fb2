#include "cli/stack_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "analysis/stacks/path_text.h"

namespace cairn {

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
