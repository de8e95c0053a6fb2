#include "formats/export.h"

#include <unistd.h>

#include <algorithm>

#include "analysis/call_tree.h"
#include "analysis/trim.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/flame_graph_svg.h"
#include "cli/reading_command.h"
#include "profile/writer.h"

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

void WriteCairn(Profile profile, const Sink& sink) {
  ProfileBuilder builder(std::move(profile));
  ProfileWriter([&](Bytes bytes) { sink(AsText(bytes)); }).Finish(builder);
}

ExportedSamples SamplesOf(const EventTable& table, const Weight& weight) {
  using Unit = ExportedSamples::Unit;
  const Unit other = weight.unit() == "bytes" ? Unit::kBytes : Unit::kCount;
  return {table, [&weight](size_t row) { return weight.Of(row); }, weight.name(),
          weight.unit() == "us" ? Unit::kNanoseconds : other};
}

class Export : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Choice({"--format", "", "What to write"},
                     {"folded", "firefox", "pprof", "svg", "cairn"}, format_);
    arguments.Flag("--addresses", "In folded and svg, give each frame as /path+0xADDRESS",
                   addresses_);
  }

  void CheckUsage() const override {
    if (json_) throw UsageError("export takes --format, not --json");
    if (addresses_ && format_ != "folded" && format_ != "svg") {
      throw UsageError("--addresses is for folded stacks; this format keeps addresses anyway");
    }
    for (const std::string_view ending : {".svg", ".json", ".json.gz", ".pb.gz", ".cairn"}) {
      if (format_ == "folded" && output_.ends_with(ending))
        Warn(fmt::format("{} gets folded stacks; --format chooses another format", output_));
    }
    const bool to_terminal = (output_.empty() || output_ == "-") && isatty(STDOUT_FILENO) != 0;
    if (to_terminal && (format_ == "pprof" || format_ == "cairn")) {
      throw UsageError("this format is binary; name a file with -o");
    }
  }

  void Present(const Profile& profile, Output& out) override {
    const View view = Select(profile);
    const auto detail = addresses_ ? CallPaths::Detail::kAddresses : CallPaths::Detail::kFunctions;
    if (format_ == "folded") return WriteFolded(view, detail, out);
    if (format_ == "svg") {
      return out.Write(
          FlameGraphSvg(WeightedPaths(view, detail), view.weight(), view.table().kind.name));
    }
    const Sink sink = [&](std::string_view bytes) { out.Write(bytes); };
    Profile trimmed = Trim(profile, selection_);
    if (format_ == "cairn") return WriteCairn(std::move(trimmed), sink);
    const EventTable& table =
        ChooseTable(trimmed, trimmed.events.empty() ? "" : view.table().kind.name);
    const Weight weight(table, selection_.weight);
    const ExportedSamples samples = SamplesOf(table, weight);
    if (format_ == "pprof") return WritePprof(trimmed, samples, sink);
    const auto write = [&](const Sink& to) { WriteFirefoxProfile(trimmed, samples, to); };
    output_.ends_with(".gz") ? WriteGzipped(write, sink) : write(sink);
  }

  std::string format_ = "folded";
  bool addresses_ = false;
};

const Registered<Export> kExportEntry("export", "Write a recording in another format");

}  // namespace
}  // namespace cairn
