#include "cli/check_sarif.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

namespace cairn {
namespace {

Json OnlyOne(const Json& element) { return Json::Array().Push(element); }
Json SarifText(const std::string& text) { return Json::Object({{"text", text}}); }

Json ArtifactAt(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char letter : path) {
    const bool is_plain = absl::ascii_isalnum(letter) ||
                          std::string_view("/-._~").find(letter) != std::string_view::npos;
    uri += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<uint8_t>(letter));
  }
  return Json::Object({{"uri", uri}});
}

}  // namespace

void SarifReport::Add(const std::string& binary, const Finding& finding, const std::string& fix) {
  constexpr std::array<std::string_view, 3> kLevels = {"note", "warning", "error"};
  const Json in_binary =
      Json::Object({{"artifactLocation", ArtifactAt(binary)},
                    {"address", Json::Object({{"absoluteAddress", finding.range.start.value},
                                              {"length", finding.range.size()}})}});
  Json location =
      Json::Object({{"logicalLocations",
                     OnlyOne(Json::Object({{"name", finding.function}, {"kind", "function"}}))}});
  // Brackets would make a link, and braces a placeholder.
  const std::string message =
      absl::StrReplaceAll(fmt::format("{}: {}.\n{}", finding.function, finding.detail, fix),
                          {{"[", "\\["}, {"]", "\\]"}, {"{", "{{"}, {"}", "}}"}});
  Json result =
      Json::Object({{"ruleId", NameOf(finding.problem)},
                    {"level", kLevels.at(static_cast<size_t>(finding.severity))},
                    {"message", SarifText(message)},
                    {"partialFingerprints", Json::Object({{"cairn/v1", finding.fingerprint}})}});
  if (finding.source_file.empty()) {
    location.Set("physicalLocation", in_binary);
  } else {
    location.Set(
        "physicalLocation",
        Json::Object({{"artifactLocation", ArtifactAt(finding.source_file)},
                      {"region", Json::Object({{"startLine", std::max(finding.line, 1U)}})}}));
    result.Set("relatedLocations", OnlyOne(Json::Object({{"physicalLocation", in_binary}})));
  }
  results_.Push(result.Set("locations", OnlyOne(location)));
}

Json SarifReport::Finish(bool has_succeeded) const {
  Json rules = Json::Array();
  rules.Push(Json::Object(
      {{"id", "missing"}, {"shortDescription", SarifText("Code has no unwind info")}}));
  rules.Push(Json::Object(
      {{"id", "wrong"}, {"shortDescription", SarifText("Unwind info contradicts the code")}}));
  const Json run = Json::Object(
      {{"tool", Json::Object({{"driver", Json::Object({{"name", "Cairn"}, {"rules", rules}})}})},
       {"invocations", OnlyOne(Json::Object({{"executionSuccessful", has_succeeded}}))},
       {"results", results_}});
  return Json::Object({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                       {"version", "2.1.0"},
                       {"runs", OnlyOne(run)}});
}

}  // namespace cairn
