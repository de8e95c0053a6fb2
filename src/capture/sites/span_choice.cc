#include "capture/sites/span_choice.h"

#include "capture/heap/probe_links.h"
#include "capture/program_file.h"
#include "capture/sites/probed_binary.h"
#include "capture/sites/usdt_sites.h"
#include "profile/spans.h"

namespace cairn {

void ChooseSpans(RecordOptions& options) {
  const auto asked = std::ranges::find_if(options.events, [](const WantedEvent& event) {
    const auto* recipe = std::get_if<SiteRecipe>(&event.recipe);
    return recipe != nullptr && recipe->form == SiteRecipe::Form::kSpans;
  });
  std::vector<std::string> programs;
  if (!options.command.empty()) programs.push_back(FindProgram(options.command.front()));
  for (const uint32_t pid : options.pids) programs.push_back(fmt::format("/proc/{}/exe", pid));
  SiteRecipe found{.is_asked_for = false};
  std::vector<Site>& sites =
      asked != options.events.end() ? std::get<SiteRecipe>(asked->recipe).sites : found.sites;
  for (const std::string& path : programs) {
    const ProbedBinary::Pointer program = ProbedBinary::TryOpen(path);
    if (!program) continue;
    std::vector<ProbedBinary::Pointer> binaries;
    if (asked != options.events.end() && options.pids.empty()) binaries = program->Libraries();
    binaries.push_back(program);
    for (const ProbedBinary::Pointer& binary : binaries)
      std::ranges::move(FindSpanSites(binary), std::back_inserter(sites));
  }
  if (found.sites.empty() || options.events.empty() || options.capture == CaptureChoice::kCopy ||
      WhyNoProbes()) {
    return;
  }
  options.events.push_back({std::string(spans::kSpanEvent), std::move(found)});
}

}  // namespace cairn
