#include "formats/export.h"

#include <absl/strings/match.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/heap/allocations.h"
#include "analysis/stacks/weighted_paths.h"
#include "analysis/transform/trim.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/flame_graph_svg.h"
#include "cli/reading_command.h"
#include "profile/writer.h"
#include "server/shared_page.h"

namespace cairn {
namespace {

void WriteFolded(const View& view, CallPaths::Detail detail, Output& out) {
  const WeightedPaths weighted(view, detail);
  std::vector<std::string> names;
  for (const Symbol& symbol : weighted.paths.symbols()) {
    std::ranges::replace(names.emplace_back(Printable(symbol.Decorated())), ';', ':');
  }
  std::string line;
  for (const auto& [process, path, weight] : weighted.entries) {
    line = names[process];
    for (const SymbolId symbol : weighted.paths.SymbolsOf(path)) {
      (line += line.empty() ? "" : ";") += names[symbol];
    }
    out.Write(line += fmt::format(" {}\n", view.weight().Shown(weight)));
  }
}

ExportedSamples SamplesOf(const EventSet& events, const EventTable& table, const Weight& weight) {
  using Unit = ExportedSamples::Unit;
  const Unit other = weight.unit() == "bytes" ? Unit::kBytes : Unit::kCount;
  return {events, table, [&](size_t row) { return weight.Of(table, row); }, weight.name(),
          weight.unit() == "us" ? Unit::kNanoseconds : other};
}

class Export : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Choice(
        {"--format", "", "What to write; by default, what the name of -o says, or folded"},
        {"folded", "firefox", "pprof", "svg", "html", "cairn"}, asked_format_);
    arguments.Flag("--addresses", "In folded and svg, give each frame as /path+0xADDRESS",
                   addresses_);
  }

  std::string_view Format() const {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kEndings = {
        {{".svg", "svg"},
         {".html", "html"},
         {".htm", "html"},
         {".json", "firefox"},
         {".json.gz", "firefox"},
         {".pb.gz", "pprof"},
         {".pprof", "pprof"},
         {".cairn", "cairn"}}};
    if (!asked_format_.empty()) return asked_format_;
    for (const auto& [ending, format] : kEndings) {
      if (absl::EndsWithIgnoreCase(output_, {ending.data(), ending.size()})) return format;
    }
    return "folded";
  }

  std::string_view WrittenFormat() const override { return Format(); }
  bool TakesNegativeWeights() const override { return Format() == "folded"; }

  void CheckUsage() const override {
    if (json_) throw UsageError("export takes --format, not --json");
    if (addresses_ && Format() != "folded" && Format() != "svg") {
      throw UsageError(
          Format() == "html"
              ? "--addresses is for folded stacks and svg"
              : "--addresses is for folded stacks; this format keeps addresses anyway");
    }
    const bool to_terminal = (output_.empty() || output_ == "-") && isatty(STDOUT_FILENO) != 0;
    if (to_terminal && (Format() == "pprof" || Format() == "cairn")) {
      throw UsageError("this format is binary; name a file with -o");
    }
  }

  // A recording keeps every frame for later, and only native frames have addresses.
  std::string UsualFrames() const override {
    return Format() == "cairn" ? "" : addresses_ ? "native" : ReadingCommand::UsualFrames();
  }

  void Present(const Profile& profile, Output& out) override {
    const View view = Select(profile);
    using enum CallPaths::Detail;
    const auto detail =
        addresses_ ? kAddresses : (Format() == "folded" ? kGraftsApart : kFunctions);
    if (Format() == "folded") return WriteFolded(view, detail, out);
    if (Format() == "svg") {
      CallPaths paths(profile, detail);
      GroupTree tree(view, paths, Grouping::OfCalls(false));
      return out.Write(FlameGraphSvg(tree, view.kind().name));
    }
    if (Format() == "html") return out.Write(SharedPage(view, path(), DescribeSelection()));
    const Sink sink = [&](std::string_view bytes) { out.Write(bytes); };
    ProfileBuilder selected = Trim(profile, selection_);
    if (Format() == "cairn") {
      return ProfileWriter::WriteAll(selected, [&](Bytes bytes) { sink(AsText(bytes)); });
    }
    const Profile trimmed = std::move(selected).Finish();
    const std::string kind = trimmed.events.empty() ? "" : view.kind().name;
    const EventSet& events = ChooseEvents(trimmed, kind);
    const EventTable table = Gather(events);
    const bool is_of_peak = view.weight().name() == kPeakWeight;
    const Weight weight(table.kind, view.weight().name(), kEndOfTime,
                        is_of_peak ? PeakTime(Allocations(trimmed, {}), 0) : 0);
    const ExportedSamples samples = SamplesOf(events, table, weight);
    if (Format() == "pprof") return WritePprof(trimmed, samples, sink);
    const auto write = [&](const Sink& to) { WriteFirefoxProfile(trimmed, samples, to); };
    absl::EndsWithIgnoreCase(output_, ".gz") ? WriteGzipped(write, sink) : write(sink);
  }

  std::string asked_format_;
  bool addresses_ = false;
};

const Registered<Export> kExportEntry("export", "Write a recording in another format");

}  // namespace
}  // namespace cairn
