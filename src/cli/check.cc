#include "audit/check.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "audit/score.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/check_baseline.h"
#include "cli/check_sarif.h"
#include "cli/output.h"
#include "cli/subcommand.h"

namespace cairn {
namespace {

constexpr int kExitFindings = 1;
constexpr int kExitCannotCheck = 3;

std::string_view SeverityOf(const Finding& finding) {
  return kSeverityNames.at(static_cast<size_t>(finding.severity));
}

Json ToJson(const std::string& path, const Finding& finding, const std::string& fix) {
  Json directives = Json::Array();
  for (const auto& [address, text] : finding.directives) {
    directives.Push(Json::Object({{"address", Json::Hex(address.value)}, {"text", text}}));
  }
  return Json::Object(
      {{"module", path},
       {"function", finding.function},
       {"start", Json::Hex(finding.range.start.value)},
       {"end", Json::Hex(finding.range.end.value)},
       {"problem", NameOf(finding.problem)},
       {"detail", finding.detail},
       {"source_file", finding.source_file.empty() ? Json() : Json(finding.source_file)},
       {"fix", fix},
       {"directives", directives},
       {"severity", SeverityOf(finding)},
       {"form", finding.form.empty() ? Json() : Json(finding.form)},
       {"fingerprint", finding.fingerprint}});
}

Json ToJson(const std::vector<Score::Stretch>& stretches) {
  constexpr size_t kMostListed = 200;
  Json list = Json::Array();
  for (const auto& [start, instructions] : stretches | std::views::take(kMostListed)) {
    list.Push(Json::Object({{"start", Json::Hex(start.value)}, {"instructions", instructions}}));
  }
  return list;
}

void Print(const std::string& path, const Finding& finding, const std::string& fix, Output& out) {
  out.Prose(fmt::format("{}: {} ({:#x}-{:#x}{}{}): {}: {} ({} severity)", path, finding.function,
                        finding.range.start.value, finding.range.end.value,
                        finding.source_file.empty() ? "" : ", ", finding.source_file,
                        NameOf(finding.problem), finding.detail, SeverityOf(finding)));
  if (fix.empty()) return;
  const std::vector<std::string> lines = absl::StrSplit(fix, '\n');
  for (const std::string& line : lines) out.Prose(line.empty() ? line : "  " + line);
}

class Check : public Subcommand {
 public:
  void Declare(Arguments& arguments) override {
    arguments.List({"BINARY", "", "Programs and shared libraries, ELF or PE"}, binaries_);
    arguments.Flag("--brief", "List the findings without their fixes", brief_);
    arguments.Flag("--score", "Hide the CFI, and report how often the analysis reproduces it",
                   score_);
    arguments.Text({"--baseline", "EARLIER.json", "Report only what this output of --json lacks"},
                   baseline_path_);
    arguments.Choice({"--severity", "", "Report only what is at least this severe"},
                     {kSeverityNames.begin(), kSeverityNames.end()}, severity_);
    arguments.Choice(
        {"--syntax", "",
         "The assembler that the fixes of ELF code are for; by default as the source's name says"},
        {"gnu", "nasm"}, syntax_);
    arguments.Flag("--json", "Print JSON", json_);
    arguments.Flag("--sarif", "Print SARIF, as -o FILE.sarif does", writes_sarif_);
    arguments.Text({"-o,--output", "OUT", "Write here instead of to standard output"}, output_);
    arguments.List({"--symbols", "DIR", "Also look here for debug files"}, paths_.folders);
  }

  int Run() override {
    if (binaries_.empty()) throw UsageError("give a binary to check");
    writes_sarif_ |= !json_ && output_.ends_with(".sarif");
    if (writes_sarif_ && (json_ || score_))
      throw UsageError("--sarif goes with neither --json nor --score");
    if (!baseline_path_.empty()) baseline_.emplace(baseline_path_, binaries_.size());
    WarnIfNameMisleads(output_, writes_sarif_ ? "sarif" : (json_ ? "json" : "text"));
    Output out(output_);
    int status = 0;
    for (const std::string& path : binaries_) {
      try {
        if (score_) PrintScore(path, out);
        if (!score_ && CheckOne(path, out) > 0) status = std::max(status, kExitFindings);
      } catch (const Error& error) {
        Complain(error.what());
        status = kExitCannotCheck;
      }
    }
    if (json_) {
      Json document = Json::Document({{"findings", findings_}, {"notes", notes_}});
      if (baseline_) document.Set("known", known_);
      out.Print(score_ ? document.Set("scores", scores_) : document);
    }
    if (writes_sarif_) out.Print(sarif_.Finish(status != kExitCannotCheck));
    out.Finish();
    return status;
  }

  int FailureStatus() const override { return kExitCannotCheck; }

 private:
  size_t CheckOne(const std::string& path, Output& out) {
    const std::unique_ptr<BinaryCheck> check = BinaryCheck::Open(path, paths_);
    const std::vector<Finding> all = check->CheckAll();
    for (const std::string& warning : check->Warnings()) Warn(warning);
    const auto least = static_cast<Finding::Severity>(std::ranges::find(kSeverityNames, severity_) -
                                                      kSeverityNames.begin());
    std::vector<const Finding*> reported;
    size_t notes = 0;
    size_t known = 0;
    for (const Finding& finding : all) {
      if (finding.severity < least) continue;
      const bool is_known = !finding.is_note && baseline_ && baseline_->Take(path, finding);
      notes += finding.is_note ? 1 : 0;
      known += is_known ? 1 : 0;
      if (json_)
        (finding.is_note ? notes_ : (is_known ? known_ : findings_))
            .Push(ToJson(path, finding, finding.FixIn(syntax_)));
      if (finding.is_note || is_known) continue;
      reported.push_back(&finding);
      if (writes_sarif_) sarif_.Add(path, finding, finding.FixIn(syntax_));
    }
    if (json_ || writes_sarif_) return reported.size();
    PrintFindings(path, reported, out);
    // A shipped library does not say which assembler it was written for.
    const auto may_be_for_nasm = [](const Finding* finding) {
      return finding->source_file.empty() && !finding->nasm_fix.empty();
    };
    if (!brief_ && syntax_.empty() && std::ranges::any_of(reported, may_be_for_nasm))
      out.Prose(path + ": note: these directives are for the GNU assembler; see --syntax nasm");
    if (notes > 0) {
      out.Prose(fmt::format("{}: note: start-up code and linker stubs lack unwind info in {}", path,
                            Counted(notes, "place")));
    }
    uint64_t bytes = 0;
    for (const Finding* finding : reported) bytes += finding->range.size();
    const std::string noun = baseline_ ? "new finding" : "finding";
    out.Prose(fmt::format(
        "{}: {}{}", path,
        reported.empty() ? "no " + noun + "s"
                         : Counted(reported.size(), noun) + ", in " + ByteSize(bytes) + " of code",
        baseline_ ? fmt::format("; {} in the baseline", WithCommas(known)) : ""));
    return reported.size();
  }

  // The most severe come first. Of those that have one form, only the first is shown whole.
  void PrintFindings(const std::string& path, std::vector<const Finding*> findings,
                     Output& out) const {
    constexpr size_t kMostNames = 8;
    std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
    std::map<std::pair<Finding::Severity, std::string>, std::vector<const Finding*>> by_form;
    for (const Finding* finding : findings) {
      if (!finding->form.empty()) by_form[{finding->severity, finding->form}].push_back(finding);
    }
    for (const Finding* finding : findings) {
      const std::vector<const Finding*>& alike = by_form[{finding->severity, finding->form}];
      if (!alike.empty() && alike.front() != finding) continue;
      Print(path, *finding, brief_ ? "" : finding->FixIn(syntax_), out);
      if (alike.size() < 2) continue;
      std::vector<std::string_view> names;
      for (const Finding* other : alike | std::views::drop(1) | std::views::take(kMostNames))
        names.emplace_back(other->function);
      out.Prose(fmt::format("  {} more of the same form, `{}`: {}{}", WithCommas(alike.size() - 1),
                            finding->form, fmt::join(names, ", "),
                            alike.size() - 1 > kMostNames ? ", …; --json lists them" : ""));
    }
  }

  void PrintScore(const std::string& path, Output& out) {
    const Score score = ScoreCodeAnalysis(path);
    if (score.total() == 0) Fail("{} has no CFI to score against", path);
    scores_.Push(Json::Object({{"module", path},
                               {"instructions", score.total()},
                               {"right", score.right},
                               {"wrong", score.wrong},
                               {"unanswered", score.unanswered},
                               {"left_out", score.left_out},
                               {"cfi_wrong", score.cfi_wrong},
                               {"wrong_stretches", ToJson(score.wrong_stretches)},
                               {"unanswered_stretches", ToJson(score.unanswered_stretches)}}));
    if (json_) return;
    out.Prose(fmt::format(
        "{}: {}: {:.3f}% right, {:.3f}% wrong, {:.3f}% unanswered (left out: {} roots and context "
        "switches, {} with wrong CFI)",
        path, Counted(score.total(), "instruction"), Percent(score.right, score.total()),
        Percent(score.wrong, score.total()), Percent(score.unanswered, score.total()),
        WithCommas(score.left_out), WithCommas(score.cfi_wrong)));
  }

  std::vector<std::string> binaries_;
  std::string baseline_path_;
  std::optional<CheckBaseline> baseline_;
  std::string severity_ = "low";
  std::string syntax_;
  bool writes_sarif_ = false;
  SarifReport sarif_;
  Json known_ = Json::Array();
  bool brief_ = false;
  bool score_ = false;
  bool json_ = false;
  std::string output_;
  SearchPaths paths_;
  Json findings_ = Json::Array();
  Json notes_ = Json::Array();
  Json scores_ = Json::Array();
};

const Registered<Check> kCheckEntry("check",
                                    "Audit a binary's unwind info against its machine code");

}  // namespace
}  // namespace cairn
