#include "audit/finding.h"

#include <fmt/core.h>

#include "audit/cfi_directives.h"

namespace cairn {

std::string ListAgainstCode(const Finding& finding, const code::DerivedRows& rows,
                            const Image& image, const Architecture& architecture) {
  std::string text;
  std::optional<ModuleAddress> previous;
  size_t unlisted = 0;
  auto directive = finding.directives.begin();
  for (ModuleAddress at = finding.range.start; at <= finding.range.end; at = at + 1) {
    if (directive != finding.directives.end() && directive->address == at) {
      if (unlisted > 1) text += "          ...\n";
      if (unlisted > 0) {
        text += fmt::format("{:8x}  {}\n", previous->value,
                            architecture.Disassemble(image.CodeAt(*previous), *previous));
      }
      unlisted = 0;
      for (; directive != finding.directives.end() && directive->address == at; ++directive) {
        text += fmt::format("            {}\n", directive->text);
      }
    }
    if (rows.StartsAt(at)) {
      previous = at;
      ++unlisted;
    }
  }
  return text;
}

bool IsSimd(ModuleRange range, const Image& image, const Architecture& architecture) {
  constexpr int kLookedAt = 256;
  int all = 0;
  int vector = 0;
  for (ModuleAddress at = range.start; at < range.end && all < kLookedAt; ++all) {
    const std::optional<Instruction> instruction = architecture.DecodeAt(image, at);
    if (!instruction) break;
    const std::string text = architecture.Disassemble(image.CodeAt(at), at);
    vector += std::ranges::any_of(std::array{"xmm", "ymm", "zmm"}, [&](const char* name) {
      return text.find(name) != std::string::npos;
    });
    at = instruction->range.end;
  }
  return vector * 4 > all;
}

void AddCfiFix(Finding& finding, const code::DerivedRows& rows, const Image& image,
               const Architecture& architecture) {
  finding.directives = {{finding.range.start, ".cfi_startproc"}};
  finding.is_simd = IsSimd(finding.range, image, architecture);
  const Rule* current = &architecture.entry_rule;
  bool complete = rows.StartsAt(finding.range.start);
  for (ModuleAddress at = finding.range.start; at < finding.range.end; at = at + 1) {
    if (!rows.StartsAt(at)) continue;
    const Rule* rule = rows.RuleAt(at);
    complete &= rule != nullptr;
    if (rule == nullptr || rule == current) continue;
    for (std::string& text : CfiDirectives(*current, *rule, architecture)) {
      finding.directives.push_back({at, std::move(text)});
    }
    current = rule;
  }
  finding.directives.push_back({finding.range.end, ".cfi_endproc"});
  finding.fix = fmt::format("{}{}:\n{}",
                            finding.problem == Finding::Problem::kMissing
                                ? "Add these directives"
                                : "Replace its directives with these",
                            complete ? "" : ", and your own where the analysis has no answer",
                            ListAgainstCode(finding, rows, image, architecture));
}

}  // namespace cairn
