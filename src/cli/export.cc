#include <algorithm>

#include "analysis/call_tree.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/reading_command.h"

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

class Export : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Choice({"--format", "", "What to write"}, {"folded"}, format_);
    arguments.Flag("--addresses", "In folded stacks, give each frame as /path+0xADDRESS",
                   addresses_);
  }

  void Present(const Profile& profile, Output& out) override {
    if (json_) throw UsageError("export takes --format, not --json");
    using Detail = CallPaths::Detail;
    WriteFolded(Select(profile), addresses_ ? Detail::kAddresses : Detail::kFunctions, out);
  }

  std::string format_ = "folded";
  bool addresses_ = false;
};

const Registered<Export> kExportEntry("export", "Write a recording in another format");

}  // namespace
}  // namespace cairn
