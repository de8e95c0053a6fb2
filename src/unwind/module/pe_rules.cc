#include "unwind/module/pe_rules.h"

#include "binary/pe_symbols.h"
#include "unwind/code/hints.h"
#include "unwind/pdata/pdata_source.h"
#include "unwind/x86_64/architecture.h"

namespace cairn {
namespace {

bool NeverReturns(std::string_view name) {
  constexpr std::array<std::string_view, 9> kNames = {"ExitProcess",
                                                      "ExitThread",
                                                      "FreeLibraryAndExitThread",
                                                      "RtlExitUserProcess",
                                                      "RtlExitUserThread",
                                                      "_CxxThrowException",
                                                      "_invoke_watson",
                                                      "_invalid_parameter_noinfo_noreturn",
                                                      "terminate"};
  return code::IsNeverReturningName(name) || std::ranges::find(kNames, name) != kNames.end();
}

void AddHints(const PeImage& image, code::Hints& hints) {
  hints.pointed_at = ReadCodePointers(image);
  if (!image.CodeAt(image.entry()).empty()) hints.functions.push_back(image.entry());
  for (const PeSymbol& symbol : ReadExports(image)) hints.functions.push_back(symbol.address);
  for (const PeSymbol& symbol : ReadCoffSymbols(image)) {
    const bool is_entry = symbol.is_function && symbol.name.find(".cold") == std::string_view::npos;
    (is_entry ? hints.functions : hints.pointed_at).push_back(symbol.address);
  }
  for (const PeSymbol& symbol : ReadImports(image)) {
    if (NeverReturns(symbol.name)) hints.never_return.insert(symbol.address);
  }
}

}  // namespace

std::unique_ptr<ModuleRules> RulesOfPe(const PeImage& image, const SourceList& sources) {
  if (image.machine() != Machine::kAmd64) return nullptr;
  const auto open_tables = [&image](FrameSource source) {
    std::vector<std::unique_ptr<RuleSource>> tables;
    if (source == FrameSource::kPdata)
      tables.push_back(std::make_unique<pdata::PdataSource>(image));
    return tables;
  };
  ModuleRules::Setup setup{&x86_64::Windows(), open_tables,
                           [&image](code::Hints& hints) { AddHints(image, hints); }};
  setup.has_implied_leaves = sources.Has(FrameSource::kPdata);
  return std::make_unique<ModuleRules>(image, sources, std::move(setup));
}

std::function<std::optional<ModuleAddress>(ModuleAddress)> FunctionStarts(const PeImage& image,
                                                                          ModuleRules* rules) {
  return [table = std::make_shared<pdata::PdataSource>(image),
          rules](ModuleAddress address) -> std::optional<ModuleAddress> {
    if (const auto start = table->StartOf(address)) return start;
    const auto function = rules != nullptr ? rules->FunctionAt(address) : std::nullopt;
    return function ? std::optional(function->start) : std::nullopt;
  };
}

}  // namespace cairn
