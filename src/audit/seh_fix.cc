#include "audit/seh_fix.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "audit/prologue_plan.h"

namespace cairn {
namespace {

using pdata::Step;
using pdata::UnwindCode;

struct Dialect {
  std::array<std::string_view, 6> codes;  // By Step.
  std::string_view register_prefix;
  std::string_view start;
  std::string_view end_of_prologue;
  std::string_view end;
};

constexpr Dialect kMasm = {{".pushreg {0}", ".allocstack {1}", ".setframe {0}, {1}",
                            ".savereg {0}, {1}", ".savexmm128 {0}, {1}", ".pushframe"},
                           "",
                           "{} PROC FRAME",
                           ".endprolog",
                           "{} ENDP"};
constexpr Dialect kGnu = {{".seh_pushreg {0}", ".seh_stackalloc {1}", ".seh_setframe {0}, {1}",
                           ".seh_savereg {0}, {1}", ".seh_savexmm {0}, {1}", ".seh_pushframe"},
                          "%",
                          ".seh_proc {}",
                          ".seh_endprologue",
                          ".seh_endproc"};

std::string TextOf(const UnwindCode& code, const Dialect& dialect,
                   const Architecture& architecture) {
  const std::string name = code.kind == Step::kSaveXmm
                               ? fmt::format("xmm{}", code.number)
                               : std::string(architecture.register_names[code.number]);
  return fmt::format(fmt::runtime(dialect.codes.at(static_cast<size_t>(code.kind))),
                     std::string(dialect.register_prefix) + name, code.bytes);
}

std::vector<Finding::Directive> DirectivesOf(const pdata::UnwindInfo& info, ModuleRange function,
                                             const std::string& symbol, const Dialect& dialect,
                                             const Architecture& architecture) {
  std::vector<Finding::Directive> directives = {
      {function.start, fmt::format(fmt::runtime(dialect.start), symbol)}};
  for (const UnwindCode& code : std::views::reverse(info.codes)) {
    directives.push_back({function.start + code.end, TextOf(code, dialect, architecture)});
  }
  directives.push_back(
      {function.start + info.prologue_bytes, std::string(dialect.end_of_prologue)});
  directives.push_back({function.end, fmt::format(fmt::runtime(dialect.end), symbol)});
  return directives;
}

// NASM has no directives for this, so the tables are spelt out.
std::string ForNasm(const pdata::UnwindInfo& info, const std::string& symbol,
                    const Architecture& architecture) {
  std::string text = fmt::format(
      "    {0}_end:\n"
      "    section .pdata rdata align=4\n"
      "    dd {0} wrt ..imagebase, {0}_end wrt ..imagebase, {0}_unwind wrt ..imagebase\n"
      "    section .xdata rdata align=8\n"
      "    align 4, db 0\n"
      "    {0}_unwind:\n"
      "    db {1:#04x} ; version, prologue bytes, slots, frame register\n",
      symbol, fmt::join(pdata::EncodeHeader(info), ", "));
  for (const UnwindCode& code : info.codes) {
    text += fmt::format("    db {:#04x} ; {}\n", fmt::join(pdata::Encode(code), ", "),
                        TextOf(code, kMasm, architecture));
  }
  return text + "    align 4, db 0\n    section .text\n";
}

}  // namespace

void AddSehFix(Finding& finding, ModuleRules& rules) {
  const Architecture& architecture = rules.architecture();
  const ProloguePlan plan = PlanPrologue(rules, finding.range);
  const bool is_symbol = std::ranges::all_of(finding.function, [](unsigned char letter) {
    return absl::ascii_isalnum(letter) || letter == '_';
  });
  const std::string symbol = is_symbol ? finding.function : "NAME";
  code::DerivedRows starts;
  for (ModuleAddress at = finding.range.start; at < finding.range.end;) {
    const std::optional<Instruction> instruction = architecture.DecodeAt(rules.image(), at);
    if (instruction) starts.Set(instruction->range, std::nullopt);
    at = instruction ? instruction->range.end : at + 1;
  }
  const auto listed = [&](const Dialect& dialect) {
    finding.directives = DirectivesOf(plan.info, finding.range, symbol, dialect, architecture);
    return ListAgainstCode(finding, starts, rules.image(), architecture);
  };

  finding.is_simd = IsSimd(finding.range, rules.image(), architecture);
  if (!plan.obstacles.empty()) {
    finding.fix = fmt::format(
        "Windows unwind codes cannot describe all of this function; its code must change:\n- "
        "{}\n{}\n",
        fmt::join(plan.obstacles, "\n- "),
        plan.finds_caller ? "Until then, what follows is enough for stack walks."
                          : "What follows describes only the prologue as it is now.");
  }
  finding.fix += "In MASM:\n" + listed(kMasm);
  finding.fix += "In GNU assembly:\n" + listed(kGnu);
  finding.fix +=
      "In NASM, after the last instruction:\n" + ForNasm(plan.info, symbol, architecture);
}

}  // namespace cairn
