#include "audit/verify/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "capture/command.h"
#include "cli/output.h"
#include "cli/subcommand.h"

namespace cairn {
namespace {

using verify::Counts;

Json WithCounts(Json object, const Counts& counts) {
  return object.Set("cut", counts.cut).Set("wrong", counts.wrong);
}

Json ToJson(const verify::Report& report) {
  Json unwinders = Json::Array();
  for (const verify::UnwinderScore& score : report.unwinders) {
    Json causes = Json::Array();
    for (const auto& [cause, counts] : score.causes) {
      causes.Push(WithCounts(Json::Object({{"cause", cause}}), counts));
    }
    Json functions = Json::Array();
    for (const auto& [function, module, cause, example, counts] : score.functions) {
      functions.Push(WithCounts(Json::Object({{"function", function},
                                              {"module", module},
                                              {"cause", cause},
                                              {"address", Json::Hex(example.value)}}),
                                counts));
    }
    unwinders.Push(WithCounts(Json::Object({{"name", score.name}, {"right", score.counts.right}}),
                              score.counts)
                       .Set("causes", causes)
                       .Set("functions", functions));
  }
  return Json::Document({{"steps", report.steps},
                         {"unwinders", unwinders},
                         {"fast_walker", Json::Object({{"finished", report.fast_finished},
                                                       {"different", report.fast_different}})},
                         {"exit_status", report.exit_status.value_or(0)}});
}

std::string InWords(const std::string& cause) {
  if (cause == "plt") return "PLT";
  if (cause == "no_frame_pointers") return "built without frame pointers";
  std::string words = cause;
  std::ranges::replace(words, '_', ' ');
  return words;
}

void PrintErrors(const verify::UnwinderScore& score, uint64_t steps, size_t limit, Output& out) {
  std::vector<std::vector<std::string>> rows = {
      {"Wrong", "Cut", "Share", fmt::format("Where {} fails", score.name)}};
  const auto add = [&](const Counts& counts, const std::string& text) {
    rows.push_back({WithCommas(counts.wrong), WithCommas(counts.cut),
                    fmt::format("{:.3f}%", Percent(counts.errors(), steps)), text});
  };
  for (const auto& [cause, counts] : score.causes) {
    add(counts, InWords(cause));
    size_t listed = 0;
    for (const verify::FunctionErrors& errors : score.functions) {
      if (errors.cause != cause || listed++ >= limit) continue;
      add(errors.counts,
          fmt::format("  {} ({}+{:#x})", errors.function, errors.module, errors.example.value));
    }
    if (listed > limit) rows.push_back({"", "", "", fmt::format("  … {} more", listed - limit)});
  }
  out.Line();
  out.Columns(rows);
}

void Print(const verify::Report& report, size_t limit, Output& out) {
  out.Prose(fmt::format("{}; the command's exit status was {}", Counted(report.steps, "step"),
                        report.exit_status.value_or(0)));
  out.Line();
  std::vector<std::vector<std::string>> rows = {
      {"Right", "Cut", "Wrong", "Share right", "Unwinder"}};
  for (const verify::UnwinderScore& score : report.unwinders) {
    const auto& [right, cut, wrong] = score.counts;
    rows.push_back({WithCommas(right), WithCommas(cut), WithCommas(wrong),
                    WholeShare(right, report.steps), score.name});
  }
  out.Columns(rows);
  out.Line();
  out.Prose(fmt::format("The fast walker finished {}; {} of them differed from the full walker's.",
                        Counted(report.fast_finished, "stack"), WithCommas(report.fast_different)));
  for (const verify::UnwinderScore& score : report.unwinders) {
    if (score.counts.errors() > 0) PrintErrors(score, report.steps, limit, out);
  }
}

class Verify : public Subcommand {
 public:
  void Declare(Arguments& arguments) override {
    constexpr uint64_t kMostSteps = 1'000'000'000'000;
    arguments.Number({"--steps", "N", "Step this many instructions, then let the command finish"},
                     1, kMostSteps, options_.steps);
    arguments.Text({"--start-at", "FUNCTION", "Run at full speed until this function is called"},
                   options_.start_at);
    arguments.Number({"--burst", "N", "Take the steps in bursts of this many"}, 0, kMostSteps,
                     options_.burst);
    arguments.Seconds({"--pause", "SECONDS", "Run freely between bursts (default 0.02)"}, pause_);
    arguments.List(
        {"--unwinder", "SOURCES",
         "Score only this besides auto: shadow, or sources as for record. It may repeat"},
        unwinders_);
    arguments.Flag("--hardware-shadow", "Read the processor's shadow stack (CET or GCS)",
                   options_.hardware_shadow);
    arguments.Number({"--limit", "N", "List this many functions for each cause"}, 0, kMostSteps,
                     limit_);
    arguments.List({"--symbols", "DIR", "Also look here for debug files"}, options_.paths.folders);
    arguments.Flag("--json", "Print JSON", json_);
    arguments.Text({"-o,--output", "REPORT", "Write here instead of to standard output"}, output_);
    arguments.CommandLine("The command to step through", command_);
  }

  int Run() override {
    if (command_.empty()) throw UsageError("give a command to verify, after --");
    if (!unwinders_.empty()) options_.unwinders = unwinders_;
    options_.pause = pause_.value_or(options_.pause);
    Output out(output_);
    Command command(command_);
    const verify::Report report =
        verify::Verify(command.pid(), [&] { command.Release(); }, options_);
    if (json_) {
      out.Print(ToJson(report));
    } else {
      Print(report, limit_, out);
    }
    out.Finish();
    return 0;
  }

 private:
  verify::Options options_;
  std::optional<uint64_t> pause_;
  std::vector<std::string> unwinders_;
  uint64_t limit_ = 4;
  bool json_ = false;
  std::string output_;
  std::vector<std::string> command_;
};

const Registered<Verify> kVerifyEntry("verify", "Step through a command, and score every unwinder");

}  // namespace
}  // namespace cairn
