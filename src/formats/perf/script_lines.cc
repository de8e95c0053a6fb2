#include "formats/perf/script_lines.h"

#include <absl/container/inlined_vector.h>

#include "formats/text_input.h"

namespace cairn::perf {
namespace {

using Words = absl::InlinedVector<std::string_view, 8>;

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

// The command may hold spaces and numbers, so the words before the time are read backwards.
bool ParseStart(Words words, bool has_time, SampleLine& sample) {
  SampleLine ignored;
  const auto names_task = [&](size_t back) {
    const std::string_view word = words.size() > back + 1 ? words[words.size() - 1 - back] : "";
    return ParseTask(word, ignored) || ParseCpu(word, ignored);
  };
  if (names_task(1) && !has_time && (sample.period = ParseNumber<int64_t>(words.back()))) {
    words.pop_back();
  }
  const bool has_mode =
      names_task(1) && words.back().find_first_not_of("KUHGgMESp") == std::string::npos;
  if (has_mode) words.pop_back();
  if (!words.empty() && ParseCpu(words.back(), sample)) words.pop_back();
  const bool has_task = !words.empty() && ParseTask(words.back(), sample);
  if (has_task) words.pop_back();
  if (!words.empty()) sample.command = {words.front().begin(), words.back().end()};
  return has_task || has_time;
}

void ParseAfterTime(std::string_view text, SampleLine& sample) {
  std::string_view rest = sample.rest = text;
  std::string_view word = TakeWord(rest);
  const std::optional<int64_t> period = ParseNumber<int64_t>(word);
  if (period) word = TakeWord(rest);
  if (word.size() > 1 && word.ends_with(':')) {
    sample.event = word.substr(0, word.size() - 1);
    sample.rest = rest;
    sample.period = period;
  } else if (period && word.empty()) {
    sample.rest = {};
    sample.period = period;
  }
}

}  // namespace

std::optional<SampleLine> ParseSampleLine(std::string_view line) {
  constexpr size_t kMostWords = 16;
  for (Words words; !line.empty() && words.size() < kMostWords;) {
    const std::string_view word = TakeWord(line);
    SampleLine sample;
    if (const std::optional<Nanoseconds> time = ParseTime(word)) {
      sample.time = *time;
      ParseStart(words, /*has_time=*/true, sample);
      ParseAfterTime(line, sample);
      return sample;
    }
    if (word.size() > 1 && word.ends_with(':') && words.size() > 1 &&
        ParseStart(words, /*has_time=*/false, sample)) {
      sample.event = word.substr(0, word.size() - 1);
      sample.rest = line;
      return sample;
    }
    words.push_back(word);
  }
  return std::nullopt;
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
