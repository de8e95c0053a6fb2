#include "audit/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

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

void Grade(Finding& finding, std::span<const code::Correction> corrections, const Image& image,
           const Architecture& architecture) {
  constexpr size_t kFew = 4;
  const bool is_of_frame = std::ranges::any_of(corrections, &code::Correction::frame_is_wrong);
  std::vector<std::string> texts;
  for (const code::Correction& correction : corrections) {
    const ModuleAddress at = correction.instruction.start;
    if (correction.frame_is_wrong == is_of_frame && texts.size() <= kFew)
      texts.push_back(architecture.Disassemble(image.CodeAt(at), at));
  }
  const bool is_long = texts.size() > kFew;
  finding.severity = static_cast<Finding::Severity>((is_of_frame ? 1 : 0) + (is_long ? 1 : 0));
  if (!is_long) finding.form = fmt::format("{}", fmt::join(texts, "; "));
}

void NameAndFingerprint(Finding& finding, std::string_view file_name, const Image& image,
                        const Architecture& architecture) {
  constexpr int kMostInstructions = 256;
  std::string identity = finding.function;
  if (identity.empty()) {
    finding.function = fmt::format("{}+{:#x}", file_name, finding.range.start.value);
    ModuleAddress at = finding.range.start;
    for (int count = 0; count < kMostInstructions && at < finding.range.end; ++count) {
      const std::optional<Instruction> instruction = architecture.DecodeAt(image, at);
      if (!instruction) break;
      const std::string text = architecture.Disassemble(image.CodeAt(at), at);
      if (!instruction->is_padding) identity += text.substr(0, text.find_first_of(" \t")) + " ";
      at = instruction->range.end;
    }
    identity = fmt::format("#{:016x}", XXH3_64bits(identity.data(), identity.size()));
  }
  finding.fingerprint = fmt::format("{} {}", NameOf(finding.problem), identity);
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
  const std::string_view advice = finding.problem == Finding::Problem::kMissing
                                      ? "Add these directives"
                                      : "Replace its directives with these";
  const std::string_view rest = complete ? "" : ", and your own where the analysis has no answer";
  finding.fix =
      fmt::format("{}{}:\n{}", advice, rest, ListAgainstCode(finding, rows, image, architecture));
  if (image.machine() != Machine::kAmd64) return;
  Finding for_nasm{.range = finding.range, .directives = finding.directives};
  for (Finding::Directive& directive : for_nasm.directives)
    directive.text = ForNasm(directive.text, architecture);
  finding.nasm_fix = fmt::format("{}{}, after %include \"cairn/cfi.inc\":\n{}", advice, rest,
                                 ListAgainstCode(for_nasm, rows, image, architecture));
}

}  // namespace cairn
