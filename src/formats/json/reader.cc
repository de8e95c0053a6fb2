#include "formats/json/reader.h"

#include <algorithm>

#include "formats/cpuprofile.h"
#include "formats/firefox/reader.h"
#include "formats/json/slabs.h"
#include "formats/speedscope.h"
#include "formats/text_input.h"

namespace cairn {
namespace {

struct JsonFormat {
  std::string_view name;
  bool (*matches)(json::Value root);
  void (*read)(const json::Document& document, const Input& input, ProfileBuilder& builder);
};

constexpr std::array kJsonFormats = {
    JsonFormat{"speedscope profile", IsSpeedscope, ReadSpeedscope},
    JsonFormat{"V8 CPU profile", IsCpuProfile, ReadCpuProfile},
    JsonFormat{"Firefox profile", IsFirefoxProfile, ReadFirefoxProfile},
};

[[noreturn]] void RefuseJson(const json::Document& document, size_t size) {
  const json::Value root = document.root();
  if (root["traceEvents"]) {
    Fail("it is a Chrome trace, which Cairn does not read; open it in speedscope, and export it");
  }
  if (root["head"] || root["snapshot"]) {
    Fail(
        "it is a V8 heap profile or snapshot, or a CPU profile from before 2017, which Cairn does "
        "not read");
  }
  if (document.cut_short()) Fail("the JSON is cut short at offset {}, before any profile", size);
  Fail(
      "the JSON object at offset 0 has no 'meta', 'nodes' or 'profiles', so it is no Firefox, V8 "
      "or speedscope profile");
}

}  // namespace

bool IsJsonObject(Bytes start) {
  const std::string_view text = Trimmed(AsText(start));
  const std::string_view rest = text.starts_with('{') ? Trimmed(text.substr(1)) : "";
  return rest.starts_with('"') || rest == "}";
}

void ReadJsonProfile(const Input& input, ProfileBuilder& builder) {
  const json::Document document = json::HasSlabs(input.bytes)
                                      ? json::Document(json::JoinSlabs(input.bytes))
                                      : json::Document(Trimmed(AsText(input.bytes)));
  input.Release();
  const auto* format = std::ranges::find_if(
      kJsonFormats, [&](const JsonFormat& known) { return known.matches(document.root()); });
  if (format == kJsonFormats.end()) RefuseJson(document, input.bytes.size());
  if (document.cut_short()) WarnCutShort(builder, input.bytes.size());
  try {
    format->read(document, input, builder);
  } catch (const Error& error) {
    Fail("{}: {}", format->name, error.what());
  }
}

}  // namespace cairn
