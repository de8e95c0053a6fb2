#include "formats/perf/script_lines.h"

#include <absl/container/inlined_vector.h>
#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <algorithm>

#include "formats/text_input.h"

namespace cairn::perf {
namespace {

using Words = absl::InlinedVector<std::string_view, 8>;

constexpr size_t kMostWords = 24;  // Before the event.

// perf pads its numbers, and often only their widths tell them apart. These include a space.
constexpr size_t kIdWidth = 6;
constexpr size_t kPeriodWidth = 11;
constexpr size_t kFrameAddressWidth = 17;
// Of a data address, a weight or a physical address, which no space precedes.
constexpr size_t kOtherNumberWidth = 16;

// Which numbers after a thread's name count as its ID.
enum class Ids : uint8_t { kAny, kPadded, kNone };

std::string_view TakeWord(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = Trimmed(text.substr(word.size()));
  return word;
}

// "12.345678:".
std::optional<Nanoseconds> ParseTime(std::string_view word) {
  constexpr size_t kMostDigits = 9;
  const size_t point = word.find('.');
  if (point == std::string_view::npos || !word.ends_with(':')) return std::nullopt;
  const std::string_view digits = word.substr(point + 1, word.size() - point - 2);
  const auto seconds = ParseNumber<uint32_t>(word.substr(0, point));
  auto fraction = ParseNumber<uint64_t>(digits.substr(0, kMostDigits));
  if (!seconds || !fraction) return std::nullopt;
  for (size_t count = digits.size(); count < kMostDigits; ++count) *fraction *= 10;
  return *seconds * kSecond + *fraction;
}

// "TID" or "PID/TID". Tasks that are gone have -1.
bool ParseTask(std::string_view word, SampleLine& sample) {
  const size_t slash = word.find('/');
  const auto first = ParseNumber<int32_t>(word.substr(0, slash));
  const auto last = ParseNumber<int32_t>(word.substr(slash + 1));
  if (!first || !last) return false;
  if (slash != std::string_view::npos) sample.pid = *first;
  sample.tid = *last;
  return true;
}

bool ParseCpu(std::string_view word, SampleLine& sample) {
  if (word.size() < 3 || word.front() != '[' || word.back() != ']') return false;
  const auto cpu = ParseNumber<int32_t>(word.substr(1, word.size() - 2));
  if (cpu) sample.cpu = *cpu;
  return cpu.has_value();
}

bool IsEventWord(std::string_view word) {
  return word.ends_with(':') && std::ranges::any_of(word, absl::ascii_isalpha);
}

// "2026-01-31 12:00:00.123456".
bool EndsInDate(const Words& words) {
  static const RE2 kDate(R"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+)");
  if (words.size() < 2 || words.back().find(':') == std::string_view::npos) return false;
  const char* start = words[words.size() - 2].data();
  return RE2::FullMatch(re2::StringPiece(start, words.back().end() - start), kDate);
}

// The command may hold spaces and numbers, so the words before `next` are read backwards.
void ParseStart(Words words, std::string_view next, Ids ids, SampleLine& sample) {
  const auto last_width = [&]() -> size_t {
    return words.size() > 1 ? words.back().end() - words[words.size() - 2].end() : 0;
  };
  const auto drop = [&] {
    next = words.back();
    words.pop_back();
  };
  if (!sample.time && last_width() >= kPeriodWidth &&
      (sample.period = ParseNumber<int64_t>(words.back()))) {
    drop();
  }
  if (EndsInDate(words)) {
    drop();
    drop();
  }
  if (!words.empty() && words.back().find_first_not_of(kProcessorModes) == std::string::npos) {
    // The processor's mode fills six columns, and a time's seconds the next five.
    constexpr ptrdiff_t kModeAndSecondsWidth = 11;
    SampleLine ignored;
    const std::string_view before = words.size() > 2 ? words[words.size() - 2] : "";
    const char* end = next.data() + std::min(next.find('.'), next.size());
    if (ParseTask(before, ignored) || ParseCpu(before, ignored) ||
        (sample.time && end - words.back().data() >= kModeAndSecondsWidth)) {
      drop();
    }
  }
  if (!words.empty() && ParseCpu(words.back(), sample)) drop();
  const bool may_be_id =
      ids == Ids::kAny || (ids == Ids::kPadded && (words.size() == 1 || last_width() >= kIdWidth));
  if (!words.empty() && may_be_id && ParseTask(words.back(), sample)) drop();
  if (!words.empty()) sample.command = {words.front().begin(), words.back().end()};
}

// What follows a word of the line and its one space.
std::string_view After(std::string_view word, std::string_view line) {
  return line.substr(std::min<size_t>(word.end() - line.begin() + 1, line.size()));
}

void ParseAfterTime(std::string_view text, SampleLine& sample) {
  sample.rest = text;
  std::string_view rest = Trimmed(text);
  const std::string_view first = TakeWord(rest);
  const std::optional<int64_t> period = ParseNumber<int64_t>(first);
  const std::string_view word = period ? TakeWord(rest) : first;
  const size_t width = period ? first.end() - text.begin() + 1 : 0;
  if (IsEventWord(word)) {
    sample.event = word.substr(0, word.size() - 1);
    sample.rest = After(word, text);
    sample.period = period;
  } else if (period && width < kOtherNumberWidth && (word.empty() || width >= kPeriodWidth)) {
    sample.rest = After(first, text);
    sample.period = period;
  }
}

// Where the last hex number of at least this width starts, with its padding.
size_t FindLastNumber(std::string_view text, size_t least_width) {
  for (size_t end = text.size(); end >= least_width;) {
    const size_t word = text.find_last_of(" \t", end - 1) + 1;
    const size_t start = word == 0 ? 0 : text.find_last_not_of(" \t", word - 1) + 1;
    if (end - start >= least_width && ParseNumber<uint64_t>(text.substr(word, end - word), 16)) {
      return start;
    }
    end = start;
  }
  return std::string_view::npos;
}

}  // namespace

std::optional<SampleLine> ParseSampleLine(std::string_view line, bool only_padded_ids) {
  // What looks like the time or the event may be part of the thread's name. A later word then wins.
  std::optional<SampleLine> found;
  bool has_exact_time = false;
  std::string_view rest = line;
  for (Words words; !rest.empty() && words.size() < kMostWords;) {
    const std::string_view word = TakeWord(rest);
    SampleLine sample{.time = ParseTime(word)};
    if (sample.time || (IsEventWord(word) && !words.empty() && !has_exact_time)) {
      ParseStart(words, word, only_padded_ids ? Ids::kPadded : Ids::kAny, sample);
      const bool is_whole = sample.time || sample.tid;
      if (found && sample.command.size() > kLongestThreadName) break;
      if (sample.time) {
        ParseAfterTime(After(word, line), sample);
        has_exact_time = word.size() - word.find('.') >= std::string_view(".123456:").size();
      } else {
        sample.event = word.substr(0, word.size() - 1);
        sample.rest = After(word, line);
      }
      if (is_whole) found = sample;
      if (is_whole && static_cast<size_t>(word.end() - line.begin()) > kLongestThreadName) break;
    }
    words.push_back(word);
  }
  return found;
}

bool NamesSideBandRecord(std::string_view line) {
  static const RE2 kRecord(R"((?:^| )PERF_RECORD_(?:\S{4}|AUX offset))", RE2::Latin1);
  return RE2::PartialMatch(re2::StringPiece(line.data(), line.size()), kRecord);
}

SampleLine ParseBareLine(std::string_view line, BareColumns columns) {
  const std::string_view start =
      line.substr(0, FindLastNumber(WithoutLaterFields(line), kFrameAddressWidth));
  SampleLine sample{.rest = line.substr(start.size())};
  Words words;
  for (std::string_view rest = Trimmed(start); !rest.empty() && words.size() < kMostWords;) {
    const std::string_view word = TakeWord(rest);
    // Only a tracepoint's name is followed by more words, and it is longer than a thread's.
    const bool is_past_name =
        !columns.has_name || static_cast<size_t>(word.end() - line.begin()) > kLongestThreadName;
    if (columns.has_event && IsEventWord(word) && (rest.empty() || is_past_name)) {
      sample.event = word.substr(0, word.size() - 1);
      sample.rest = After(word, line);
      break;
    }
    words.push_back(word);
  }
  if (words.size() == 1 && words[0].end() - line.begin() + 1 == kPeriodWidth)
    sample.period = ParseNumber<int64_t>(words[0]);
  if (!sample.period)
    ParseStart(words, sample.rest, columns.has_id ? Ids::kPadded : Ids::kNone, sample);
  return sample;
}

std::string_view WithoutLaterFields(std::string_view text) {
  static const RE2 kFirstLater(
      R"((?:^|\s)(ABI:\d|ilen: \d|insn:(?: |$)|IPC: \d|\S+/[MP-]N?/[X-]/[A-]/\d))", RE2::Latin1);
  if (re2::StringPiece later;
      RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), kFirstLater, &later)) {
    text = text.substr(0, later.data() - text.data());
  }
  const auto trim_end = [&] { text = text.substr(0, text.find_last_not_of(" \t") + 1); };
  for (int sizes = 0; trim_end(), sizes < 2; ++sizes) {
    const std::string_view word = text.substr(text.rfind(' ') + 1);
    const bool is_size = word.find_first_of("KMG") + 1 == word.size() && !word.empty() &&
                         ParseNumber<uint32_t>(word.substr(0, word.size() - 1));
    if (word != "N/A" && !is_size) break;
    text.remove_suffix(word.size());
  }
  const size_t physical = text.size() - std::min(text.size(), kOtherNumberWidth);
  const bool has_physical = text.size() >= kOtherNumberWidth && text[physical] == ' ' &&
                            (physical == 0 || text[physical - 1] != ' ') &&
                            ParseNumber<uint64_t>(Trimmed(text.substr(physical)), 16);
  return has_physical ? text.substr(0, physical) : text;
}

std::optional<FrameLine> TakeFrame(std::string_view& rest, bool after_trace) {
  const std::string_view text = WithoutLaterFields(rest);
  size_t start = FindLastNumber(text, kFrameAddressWidth);
  // Text that has lost its padding can only start with the frame.
  if (start == std::string_view::npos && !after_trace) {
    std::string_view others = Trimmed(text);
    const std::string_view first = TakeWord(others);
    const bool is_other_number =
        text.starts_with(' ') &&
        static_cast<size_t>(first.end() - text.begin()) == kOtherNumberWidth;
    if (!is_other_number) start = 0;
  }
  if (start == std::string_view::npos) return std::nullopt;
  const std::optional<FrameLine> frame = ParseFrameLine(Trimmed(text.substr(start)));
  // A tracepoint's own fields may end in an address.
  if (!frame || (after_trace && frame->module.empty())) return std::nullopt;
  rest = text.substr(0, start);
  return frame;
}

std::optional<FrameLine> ParseFrameLine(std::string_view line) {
  const std::optional<uint64_t> address = ParseNumber<uint64_t>(TakeWord(line), 16);
  if (!address) return std::nullopt;
  FrameLine frame{*address, line};
  // Both the symbol and the module may hold spaces and parentheses.
  int depth = 0;
  for (size_t at = line.ends_with(')') ? line.size() : 0; at-- > 0;) {
    depth += static_cast<int>(line[at] == ')') - static_cast<int>(line[at] == '(');
    if (depth > 0) continue;
    if (at > 0 && line[at - 1] != ' ') break;
    frame.symbol = Trimmed(line.substr(0, at));
    frame.module = line.substr(at + 1, line.size() - at - 2);
    break;
  }
  const auto strip_offset = [](std::string_view& text) {
    const size_t plus = text.rfind('+');
    if (plus != std::string_view::npos && ParseAddress(text.substr(plus + 1))) {
      text = text.substr(0, plus);
    }
  };
  strip_offset(frame.symbol);
  strip_offset(frame.module);
  if (frame.symbol == "[unknown]") frame.symbol = {};
  frame.inlined = frame.module == "inlined";
  if (frame.inlined) frame.module = {};
  return frame;
}

}  // namespace cairn::perf
