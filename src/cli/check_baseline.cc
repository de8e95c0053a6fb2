#include "cli/check_baseline.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file_descriptor.h"
#include "formats/text_input.h"

namespace cairn {
namespace {

// A library's folder and version change from build to build.
std::string LibraryNameOf(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  return name.substr(0, name.find(".so"));
}

}  // namespace

CheckBaseline::CheckBaseline(const std::string& path, size_t checked_binaries) {
  std::optional<std::string> text = ReadFile(path);
  if (!text) FailWithErrno("cannot read the baseline {}", path);
  if (HasUtf16Mark(AsBytes(*text))) text = Utf8FromUtf16(AsBytes(*text));
  try {
    const nlohmann::json report = nlohmann::json::parse(Trimmed(*text));
    // A report that was itself made against a baseline has those findings apart.
    for (const nlohmann::json& list :
         {report.at("findings"), report.value("known", nlohmann::json::array())}) {
      for (const nlohmann::json& finding : list) {
        // An older report has neither of these, and so matches only by names.
        const std::string by_name = finding.at("problem").get<std::string>() + " " +
                                    finding.at("function").get<std::string>();
        const auto* severity = std::ranges::find(kSeverityNames, finding.value("severity", "high"));
        by_fingerprint_.emplace(
            finding.value("fingerprint", by_name),
            Known{LibraryNameOf(finding.at("module")),
                  static_cast<Finding::Severity>(severity - kSeverityNames.begin())});
      }
    }
  } catch (const nlohmann::json::exception& error) {
    Fail("the baseline {} is no report of `cairn check --json`: {}", path, error.what());
  }
  is_of_any_binary_ =
      checked_binaries == 1 && std::ranges::all_of(by_fingerprint_, [&](const auto& known) {
        return known.second.binary == by_fingerprint_.begin()->second.binary;
      });
}

bool CheckBaseline::Take(const std::string& binary, const Finding& finding) {
  for (auto [known, end] = by_fingerprint_.equal_range(finding.fingerprint); known != end;
       ++known) {
    if (known->second.severity < finding.severity) continue;
    if (!is_of_any_binary_ && known->second.binary != LibraryNameOf(binary)) continue;
    by_fingerprint_.erase(known);
    return true;
  }
  return false;
}

}  // namespace cairn
