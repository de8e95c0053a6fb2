#include "audit/verify/scorecard.h"

#include <fmt/format.h>

#include <filesystem>

#include "binary/plt.h"

namespace cairn::verify {
namespace {

void Count(Counts& counts, Verdict verdict, uint64_t count) {
  if (verdict == Verdict::kRight) counts.right += count;
  if (verdict == Verdict::kCut) counts.cut += count;
  if (verdict == Verdict::kWrong) counts.wrong += count;
}

}  // namespace

void Scorecard::Add(const Judgement& judgement, uint64_t count) {
  Count(counts_[judgement.unwinder], judgement.verdict, count);
  if (judgement.verdict != Verdict::kRight) errors_[judgement] += count;
}

std::string_view Scorecard::FramePointerCause(const Judgement& judgement, const SourceLine& line) {
  TracedModule& module = modules_[judgement.module];
  for (const Section& section : module.image().sections()) {
    if (IsPlt(section) && section.range.Contains(judgement.address)) return "plt";
  }
  ModuleRules& rules = module.Rules(unwinders_.all().front().sources);
  bool has_frame_record = false;
  if (const std::optional<ModuleRange> function = rules.FunctionAt(judgement.address)) {
    rules.ForEachRow(*function, [&](ModuleRange row, const Rule& rule) {
      has_frame_record |= row.Overlaps(*function) && rules.architecture().HasFrameRecord(rule);
    });
  }
  const Rule* here = rules.RuleAt({judgement.address});
  if (has_frame_record && (here == nullptr || !rules.architecture().HasFrameRecord(*here))) {
    return judgement.after_frame_record ? "epilogue" : "prologue";
  }
  const std::filesystem::path extension = std::filesystem::path(line.file).extension();
  const bool assembly = extension == ".S" || extension == ".s" || extension == ".asm" ||
                        (here != nullptr && here->source == FrameSource::kCode);
  return assembly ? "assembly" : "no_frame_pointers";
}

FunctionErrors Scorecard::Explain(const Judgement& judgement) {
  if (judgement.module == TracedModules::kNone) return {"[unknown]", "", "generated_code"};
  TracedModule& module = modules_[judgement.module];
  const SourceLine line = module.Name(judgement.address).lines.front();
  FunctionErrors errors{line.function, std::filesystem::path(module.image().path()).filename(), "",
                        judgement.address};
  if (errors.function.empty()) {
    const auto function =
        module.Rules(unwinders_.all().front().sources).FunctionAt(judgement.address);
    errors.function = fmt::format("{}+{:#x}", errors.module,
                                  (function ? function->start : judgement.address).value);
  }
  if (unwinders_.all()[judgement.unwinder].kind == Unwinders::Kind::kFramePointers) {
    errors.cause = FramePointerCause(judgement, line);
  } else if (judgement.verdict == Verdict::kWrong) {
    errors.cause = "wrong_rule";
  } else {
    errors.cause = IsBroken(judgement.end) ? TextOf(judgement.end).token : "false_root";
  }
  return errors;
}

std::vector<UnwinderScore> Scorecard::Scores() {
  using Key = std::tuple<std::string, std::string, std::string>;
  std::vector<std::map<Key, FunctionErrors>> functions(counts_.size());
  std::vector<std::map<std::string, Counts>> causes(counts_.size());
  for (const auto& [judgement, count] : errors_) {
    const FunctionErrors one = Explain(judgement);
    const Key key(one.function, one.module, one.cause);
    Count(functions[judgement.unwinder].try_emplace(key, one).first->second.counts,
          judgement.verdict, count);
    Count(causes[judgement.unwinder][one.cause], judgement.verdict, count);
  }
  const auto badness = [](const Counts& counts) { return std::pair(counts.wrong, counts.cut); };
  std::vector<UnwinderScore> scores;
  for (size_t i = 0; i < counts_.size(); ++i) {
    UnwinderScore& score = scores.emplace_back(
        UnwinderScore{unwinders_.all()[i].name, counts_[i], {causes[i].begin(), causes[i].end()}});
    for (auto& [key, errors] : functions[i]) score.functions.push_back(std::move(errors));
    std::ranges::stable_sort(score.causes, std::greater(),
                             [&](const auto& cause) { return badness(cause.second); });
    std::ranges::stable_sort(score.functions, std::greater(),
                             [&](const FunctionErrors& errors) { return badness(errors.counts); });
  }
  return scores;
}

}  // namespace cairn::verify
