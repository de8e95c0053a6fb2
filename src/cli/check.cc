#include "audit/check.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "audit/score.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/subcommand.h"

namespace cairn {
namespace {

constexpr int kExitFindings = 1;
constexpr int kExitCannotCheck = 3;

Json ToJson(const std::string& path, const Finding& finding) {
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
       {"fix", finding.fix},
       {"directives", directives}});
}

Json ToJson(const std::vector<Score::Stretch>& stretches) {
  constexpr size_t kMostListed = 200;
  Json list = Json::Array();
  for (const auto& [start, instructions] : stretches | std::views::take(kMostListed)) {
    list.Push(Json::Object({{"start", Json::Hex(start.value)}, {"instructions", instructions}}));
  }
  return list;
}

void Print(const std::string& path, const Finding& finding, bool brief, Output& out) {
  out.Prose(fmt::format("{}: {} ({:#x}-{:#x}{}{}): {}: {}", path, finding.function,
                        finding.range.start.value, finding.range.end.value,
                        finding.source_file.empty() ? "" : ", ", finding.source_file,
                        NameOf(finding.problem), finding.detail));
  if (brief) return;
  const std::vector<std::string> lines = absl::StrSplit(finding.fix, '\n');
  for (const std::string& line : lines) out.Prose(line.empty() ? line : "  " + line);
}

class Check : public Subcommand {
 public:
  void Declare(Arguments& arguments) override {
    arguments.List({"BINARY", "", "Programs and shared libraries, ELF or PE"}, binaries_);
    arguments.Flag("--brief", "List the findings without their fixes", brief_);
    arguments.Flag("--score", "Hide the CFI, and report how often the analysis reproduces it",
                   score_);
    arguments.Flag("--json", "Print JSON", json_);
    arguments.Text({"-o,--output", "OUT", "Write here instead of to standard output"}, output_);
    arguments.List({"--symbols", "DIR", "Also look here for debug files"}, paths_.folders);
  }

  int Run() override {
    if (binaries_.empty()) throw UsageError("give a binary to check");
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
      out.Print(score_ ? document.Set("scores", scores_) : document);
    }
    out.Finish();
    return status;
  }

  int FailureStatus() const override { return kExitCannotCheck; }

 private:
  size_t CheckOne(const std::string& path, Output& out) {
    const std::unique_ptr<BinaryCheck> check = BinaryCheck::Open(path, paths_);
    const std::vector<Finding> all = check->CheckAll();
    for (const std::string& warning : check->Warnings()) Warn(warning);
    const size_t notes = std::ranges::count(all, true, &Finding::is_note);
    uint64_t bytes = 0;
    for (const Finding& finding : all) {
      if (json_) (finding.is_note ? notes_ : findings_).Push(ToJson(path, finding));
      if (json_ || finding.is_note) continue;
      Print(path, finding, brief_, out);
      bytes += finding.range.size();
    }
    const size_t count = all.size() - notes;
    if (json_) return count;
    if (notes > 0) {
      out.Prose(fmt::format("{}: note: start-up code and linker stubs lack unwind info in {}", path,
                            Counted(notes, "place")));
    }
    out.Prose(count == 0 ? path + ": no findings"
                         : fmt::format("{}: {}, in {} of code", path, Counted(count, "finding"),
                                       ByteSize(bytes)));
    return count;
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
