#include "symbols/kernel_namer.h"

#include <algorithm>
#include <charconv>

#include "base/file_descriptor.h"
#include "symbols/demangle.h"

namespace cairn {

std::string BootId() {
  std::string id = ReadFile("/proc/sys/kernel/random/boot_id").value_or("");
  std::erase_if(id, [](char c) { return c == '-' || c == '\n'; });
  return id;
}

KernelNamer::KernelNamer(std::string kallsyms) : text_(std::move(kallsyms)) {
  std::vector<SymbolTable::Symbol> symbols;
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    uint64_t address = 0;
    const std::string_view tail(std::from_chars(line.begin(), line.end(), address, 16).ptr,
                                line.end());
    // Addresses are zero for users who may not see them.
    if (address == 0 || tail.size() < 4 ||
        std::string_view("tTwW").find(tail[1]) == std::string_view::npos) {
      continue;
    }
    const std::string_view name = tail.substr(3, tail.find('\t') - 3);
    symbols.push_back({.range = {ModuleAddress(address), ModuleAddress(address)},
                       .name = name,
                       .rank = name.starts_with('_') ? 1 : 0});
  }
  symbols_ = SymbolTable(std::move(symbols), {{ModuleAddress(0), ModuleAddress(UINT64_MAX)}});
}

AddressNames KernelNamer::Name(ModuleAddress address) {
  // The list has no sizes; this keeps the last symbol of a module from claiming what follows.
  constexpr uint64_t kKernelLargestFunction = 256 << 10;
  const SymbolTable::Symbol* symbol = symbols_.Find(address);
  if (symbol == nullptr || address - symbol->range.start > kKernelLargestFunction) return {};
  return {{{FunctionName(symbol->name)}}, symbol->range.start};
}

}  // namespace cairn
