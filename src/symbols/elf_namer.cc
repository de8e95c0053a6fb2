#include "symbols/elf_namer.h"

#include <elf.h>

#include "binary/elf_symbols.h"
#include "binary/plt.h"
#include "symbols/demangle.h"
#include "symbols/go_namer.h"
#include "symbols/mini_debug_info.h"

namespace cairn {
namespace {

// Of a function's aliases, the one that its callers write: `read`, not `__GI___libc_read`.
int RankOf(const ElfSymbol& symbol) {
  const bool outdated = symbol.name.find('@') != std::string_view::npos &&
                        symbol.name.find("@@") == std::string_view::npos;
  const auto underscores = std::min<size_t>(symbol.name.find_first_not_of('_'), 3);
  return (symbol.type == STT_NOTYPE ? 16 : 0) + (symbol.binding == STB_LOCAL ? 8 : 0) +
         (outdated ? 4 : 0) + static_cast<int>(underscores);
}

// Assemblers keep the labels inside a function as `function.label`, or as `$x` on aarch64.
bool IsInnerLabel(const ElfSymbol& symbol) {
  return symbol.type == STT_NOTYPE && symbol.size == 0 && symbol.binding == STB_LOCAL &&
         symbol.name.find_first_of(".$") != std::string_view::npos;
}

size_t AddSymbols(const ElfImage& image, uint32_t table, std::vector<SymbolTable::Symbol>& out) {
  const std::vector<ElfSymbol> symbols = ReadCodeSymbols(image, table);
  size_t locals = 0;
  for (const ElfSymbol& symbol : symbols) {
    if (IsInnerLabel(symbol)) continue;
    locals += symbol.binding == STB_LOCAL ? 1 : 0;
    out.push_back({{symbol.address, symbol.address + symbol.size},
                   symbol.name,
                   symbol.source_file,
                   RankOf(symbol)});
  }
  return locals;
}

}  // namespace

ElfNamer::ElfNamer(const ElfImage& image, const ElfImage* debug, const SearchPaths& paths,
                   bool reads_dwarf) {
  std::vector<SymbolTable::Symbol> symbols;
  size_t locals = debug != nullptr ? AddSymbols(*debug, SHT_SYMTAB, symbols) : 0;
  if (symbols.empty()) locals = AddSymbols(image, SHT_SYMTAB, symbols);
  if (symbols.empty()) {
    AddSymbols(image, SHT_DYNSYM, symbols);
    mini_debug_info_ = OpenMiniDebugInfo(image);
    if (mini_debug_info_) AddSymbols(*mini_debug_info_, SHT_SYMTAB, symbols);
  }

  // Only a table that lists every function shows where one without a size ends.
  std::vector<ModuleRange> code;
  for (const Section& section : image.sections()) {
    if (section.executable && locals > 0) code.push_back(section.range);
  }
  symbols_ = SymbolTable(std::move(symbols), code);
  if (locals > 0) namesakes_ = Namesakes(symbols_.symbols());
  ReadStubs(image);
  go_ = OpenGoNamer(image);
  if (!reads_dwarf) return;
  dwarf_ =
      OpenDwarfNamer(debug != nullptr && HasDwarf(*debug) ? *debug : image, image.path(), paths);
}

void ElfNamer::ReadStubs(const ElfImage& image) {
  std::vector<SymbolTable::Symbol> stubs;
  for (const PltStub& stub : ReadPltStubs(image)) {
    std::string_view name = stub.relocation.symbol;
    if (const auto* resolver = symbols_.Find(stub.relocation.target);
        name.empty() && resolver != nullptr) {
      name = resolver->name;
    }
    if (name.empty()) continue;
    stubs.push_back({stub.range, stub_names_.emplace_back(FunctionName(name) + "@plt")});
  }
  stubs_ = SymbolTable(std::move(stubs));
}

AddressNames ElfNamer::Name(ModuleAddress address) {
  if (const SymbolTable::Symbol* stub = stubs_.Find(address)) {
    return {{{std::string(stub->name)}}, stub->range.start};
  }
  if (AddressNames names = go_ ? go_->Name(address) : AddressNames(); names.function_start)
    return names;
  const SymbolTable::Symbol* symbol = symbols_.Find(address);
  if (symbol == nullptr) {
    AddressNames names = dwarf_ ? dwarf_->Name(address) : AddressNames();
    names.end_of_named_code = symbols_.EndBefore(address);
    return names;
  }
  std::string& function = function_names_[symbol];
  if (function.empty()) function = FunctionName(symbol->name);
  AddressNames names;
  if (dwarf_ && symbol->is_shared) {
    names = dwarf_->NameShared(address, function);
  } else {
    if (dwarf_) names = dwarf_->Name(address);
    names.lines.front().function = function;
  }
  SourceLine& outer = names.lines.front();
  if (outer.file.empty() && outer.function == function) outer.file = symbol->source_file;
  // Clang inlines the body of an OpenMP region into it, under a longer form of its name.
  for (SourceLine& line : names.lines) {
    if (line.function == function || line.function == function + "_debug__")
      line.function += namesakes_.SuffixOf(*symbol, dwarf_.get());
  }
  names.function_start = symbol->range.start;
  names.may_be_neighbours = symbol->has_guessed_end;
  return names;
}

}  // namespace cairn
