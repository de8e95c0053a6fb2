#include "formats/perf/bare_script.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

namespace cairn::perf {
namespace {

// A tab, and an address that fills 16 columns.
bool IsInChain(const TextLines& lines) {
  constexpr size_t kAddressEnd = 17;
  const std::string_view line = lines.indented();
  return line.starts_with('\t') &&
         std::min(line.find(' ', lines.indentation().size()), line.size()) == kAddressEnd &&
         ParseFrameLine(Trimmed(line));
}

bool PrecedesChain(TextLines lines) { return lines.NextOrComment() && IsInChain(lines); }

// Without chains, perf pads a thread's name to 16 columns, so it need not be guessed.
std::optional<SampleLine> ParseLineWithoutChain(std::string_view line, bool has_name,
                                                BareColumns columns = {}) {
  constexpr size_t kNameWidth = 16;
  constexpr size_t kLeastWidth = 6;  // Of any other column, with its space.
  if (has_name &&
      (line.size() < kNameWidth + kLeastWidth || line[0] != ' ' || line[kNameWidth] != ' '))
    return std::nullopt;
  columns.has_name = false;
  SampleLine sample = ParseBareLine(line.substr(has_name ? kNameWidth + 1 : 0), columns);
  const bool has_column = sample.tid || sample.period || !sample.event.empty();
  if (sample.command.find_first_not_of(kProcessorModes) != std::string_view::npos ||
      (sample.rest.empty() && !(has_name && has_column))) {
    return std::nullopt;
  }
  sample.command = has_name ? Trimmed(line.substr(0, kNameWidth)) : "";
  return sample;
}

}  // namespace

std::optional<BareScript> BareScript::Recognize(Bytes text) {
  TextLines lines(text);
  std::optional<std::string_view> line = lines.Next();
  while (line && NamesSideBandRecord(*line)) line = lines.Next();
  if (!line) return std::nullopt;
  if (IsInChain(lines) || PrecedesChain(lines)) return BareScript(Layout::kChains);
  // An ID and a period together are as wide as a name.
  const std::optional<SampleLine> named =
      ParseLineWithoutChain(lines.indented(), /*has_name=*/true);
  if (named && std::ranges::any_of(named->command, absl::ascii_isalpha))
    return BareScript(Layout::kNamedLines);
  if (ParseLineWithoutChain(lines.indented(), /*has_name=*/false))
    return BareScript(Layout::kNamelessLines);
  return named ? std::optional(BareScript(Layout::kNamedLines)) : std::nullopt;
}

void BareScript::Survey(Bytes text) {
  BareScript guessing = *this;
  for (TextLines lines(text); lines.NextOrComment();) {
    const std::optional<SampleLine> sample = guessing.SampleAt(lines);
    if (!sample) continue;
    columns_.has_event &= !sample->event.empty();
    columns_.has_id &= sample->tid.has_value();
  }
}

std::optional<SampleLine> BareScript::SampleAt(const TextLines& lines) {
  const std::string_view line = lines.indented();
  if (layout_ != Layout::kChains) {
    if (NamesSideBandRecord(line)) return std::nullopt;
    return ParseLineWithoutChain(line, layout_ == Layout::kNamedLines, columns_);
  }
  if (lines.follows_blank_line()) in_sample_ = false;
  starts_lone_chain_ = IsInChain(lines) && !std::exchange(in_sample_, true);
  if (in_sample_ || NamesSideBandRecord(line) || (line.starts_with('#') && !PrecedesChain(lines)))
    return std::nullopt;
  const SampleLine sample = ParseBareLine(line, columns_);
  in_sample_ = sample.command.size() <= kLongestThreadName;
  return in_sample_ ? std::optional(sample) : std::nullopt;
}

}  // namespace cairn::perf
