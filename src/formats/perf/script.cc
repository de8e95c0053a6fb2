#include "formats/perf/script.h"

#include <re2/re2.h>

#include <ranges>

#include "formats/folded.h"
#include "formats/foreign_frames.h"
#include "formats/perf/bare_script.h"
#include "formats/perf/event_names.h"
#include "formats/perf/script_lines.h"
#include "formats/task_index.h"
#include "formats/text_input.h"

namespace cairn {
namespace perf {
namespace {

constexpr std::string_view kDetailsField = "details";
// -F +metric repeats the start of a sample's line, with this in place of the event.
constexpr std::string_view kMetricEvent = "metric";

// What -F +srcline prints under a frame: "file.c:12", or else "module[1f40]".
struct SourceNote {
  std::string_view file;
  uint32_t line = 0;
  bool inlined = false;
};

std::optional<SourceNote> ParseSourceNote(std::string_view text) {
  constexpr std::string_view kInlined = " (inlined)";
  SourceNote note{.inlined = text.ends_with(kInlined)};
  if (note.inlined) text.remove_suffix(kInlined.size());
  if (text.ends_with(']') && text.find('[') != std::string_view::npos) return note;
  const size_t colon = text.rfind(':');
  const auto line = ParseNumber<uint32_t>(text.substr(colon + 1));
  if (colon == std::string_view::npos || !line) return std::nullopt;
  if (*line != 0) note = {text.substr(0, colon), *line, note.inlined};
  return note;
}

bool IsSideBand(const SampleLine& sample) {
  return sample.event.starts_with("PERF_RECORD_") ||
         Trimmed(sample.rest).starts_with("PERF_RECORD_");
}

// What -F +srccode prints: a line's number in eight columns, and its text.
bool IsSourceCode(std::string_view line) {
  constexpr size_t kColumns = 9;
  const std::string_view number = line.substr(0, kColumns + 1);
  return line.starts_with('|') && ParseNumber<uint32_t>(Trimmed(number.substr(1))) &&
         (line.size() <= kColumns || line[kColumns] == ' ');
}

// What -F +brstackinsn and +bpf-output print on lines of their own.
bool IsListing(std::string_view indentation, std::string_view line) {
  static const RE2 kInstructions(
      R"([0-9a-f]{16}\t.*|\S.*:(?:\t.*)?|\.\.\. .*|(?:cannot|mismatch) .*)", RE2::Latin1);
  static const RE2 kBytes(R"(BPF (?:output|string): .*|[0-9a-f]{4}: [0-9a-f]{2} .*)", RE2::Latin1);
  return RE2::FullMatch(re2::StringPiece(line.data(), line.size()),
                        indentation == "\t" ? kInstructions : kBytes);
}

// The sample that starts on the line that `lines` has just given, if one does.
std::optional<SampleLine> SampleAt(const TextLines& lines, std::string_view line,
                                   bool only_padded_ids = false) {
  const bool is_frame = lines.indentation().starts_with('\t') &&
                        ParseNumber<uint64_t>(line.substr(0, line.find_first_of(" \t")), 16);
  if (is_frame || IsSourceCode(line)) return std::nullopt;
  const std::optional<SampleLine> sample = ParseSampleLine(line, only_padded_ids);
  if (!sample || !line.starts_with('#')) return sample;
  // A thread's name may start as a comment does. The lines of --header have no time, no padding
  // and no frames.
  TextLines ahead = lines;
  const bool has_frames = ahead.NextOrComment() && ahead.indentation().starts_with('\t');
  const bool is_header = !sample->time && lines.indentation().empty() && !has_frames;
  return is_header || sample->command.size() > kLongestThreadName ? std::nullopt : sample;
}

// If `line` is the start of a thread's name with a line break in it, this moves on to its sample.
std::optional<SampleLine> SampleWithBrokenName(TextLines& lines, std::string_view line,
                                               bool only_padded_ids = false) {
  TextLines ahead = lines;
  while (const std::optional<std::string_view> next = ahead.NextOrComment()) {
    const char* start = line.data();
    if (static_cast<size_t>(next->data() - start) > 2 * kLongestThreadName) break;
    std::optional<SampleLine> sample = SampleAt(ahead, *next, only_padded_ids);
    if (!sample) continue;
    sample->command = {start, sample->command.empty() ? line.end() : sample->command.end()};
    if (sample->command.size() > kLongestThreadName) break;
    lines = ahead;
    return sample;
  }
  return std::nullopt;
}

bool StartsWithSample(Bytes bytes) {
  TextLines lines(bytes);
  while (const std::optional<std::string_view> line = lines.NextOrComment()) {
    std::optional<SampleLine> sample = SampleAt(lines, *line);
    if (!(sample && sample->time) && NamesSideBandRecord(*line)) continue;
    if (!sample && line->starts_with('#')) continue;
    if (!sample) sample = SampleWithBrokenName(lines, *line);
    if (!sample || sample->command.find('\0') != std::string::npos) return false;
    // A period in the first column looks like a thread's ID, but for its padding.
    if (!sample->time && sample->command.empty() && !ParseBareLine(lines.indented()).tid)
      return false;
    // A folded stack may hold what looks like the other columns.
    return sample->command.find(';') == std::string::npos ||
           (sample->command.size() <= kLongestThreadName && (sample->time || !IsFolded(bytes)));
  }
  return false;
}

class ScriptReader {
 public:
  ScriptReader(const Input& input, ProfileBuilder& builder) : input_(input), builder_(builder) {}

  void Read() {
    if (!StartsWithSample(input_.bytes)) bare_ = BareScript::Recognize(input_.bytes);
    if (bare_) bare_->Survey(input_.bytes);
    Survey();
    TextLines lines(input_.bytes);
    while (const std::optional<std::string_view> line = lines.NextOrComment()) {
      std::optional<SampleLine> sample =
          bare_ ? bare_->SampleAt(lines) : SampleAt(lines, *line, lacks_ids_);
      if (bare_ && bare_->starts_lone_chain()) Begin({}, lines);
      if (!sample) {
        if (!lines.indentation().starts_with('\t') && NamesSideBandRecord(*line)) {
          ++side_band_;
          continue;
        }
        if (line->starts_with('#') || AddToSample(*line, lines)) continue;
        sample = SampleWithBrokenName(lines, *line, lacks_ids_);
      }
      if (!sample) {
        if (!lines.lacks_newline()) lines.Reject("is neither a sample nor one of its frames");
        WarnCutShort(builder_, input_.bytes.size());
        break;
      }
      Begin(*sample, lines);
    }
    Flush();
    WarnSkipped(builder_, side_band_, "side-band record");
  }

 private:
  struct Entry {
    FrameLine frame;
    SourceNote source;
  };

  void Begin(const SampleLine& sample, const TextLines& lines) {
    Flush();
    if (IsSideBand(sample)) {
      ++side_band_;
    } else if (sample.event != kMetricEvent) {
      sample_ = sample;
      kind_ = KindOf(sample, lines);
    }
  }

  // Finds the first time, and the names of main threads, which are those of their processes.
  void Survey() {
    std::optional<BareScript> bare = bare_;
    TextLines lines(input_.bytes);
    while (const std::optional<std::string_view> line = lines.NextOrComment()) {
      const std::optional<SampleLine> sample =
          bare ? bare->SampleAt(lines) : SampleAt(lines, *line);
      if (!sample || IsSideBand(*sample)) continue;
      start_ = std::min(start_, sample->time.value_or(0));
      lacks_ids_ |= !sample->tid;
      if (sample->pid && sample->pid == sample->tid) process_names_[*sample->pid] = sample->command;
    }
  }

  bool AddFrame(const FrameLine& frame, std::string_view line, const TextLines& lines) {
    const bool had_modules = !entries_.empty() && !entries_.back().frame.module.empty();
    if (lines.lacks_newline() && had_modules && !line.ends_with(')')) return false;
    if (entries_.size() == kMaxStackFrames) {
      lines.Reject(fmt::format("is past the limit of {} frames in a stack", kMaxStackFrames));
    }
    entries_.push_back({frame});
    return true;
  }

  // False unless the line is one that perf prints under a sample.
  bool AddToSample(std::string_view line, const TextLines& lines) {
    const std::string_view indentation = lines.indentation();
    const bool has_tab = indentation.starts_with('\t');
    const bool is_instruction = has_tab && line.find('\t') != std::string_view::npos;
    const std::optional<FrameLine> frame = is_instruction ? std::nullopt : ParseFrameLine(line);
    frames_have_tabs_ |= frame && has_tab;
    if (frame && has_tab) return AddFrame(*frame, line, lines);
    if (IsSourceCode(line) || IsListing(indentation, line)) return true;
    const std::string_view text = Trimmed(WithoutLaterFields({indentation.data(), line.end()}));
    if (text.empty()) return true;
    if (frame && !frames_have_tabs_ && sample_) return AddFrame(*frame, line, lines);
    const std::optional<SourceNote> note = ParseSourceNote(text);
    if (note && !entries_.empty()) {
      entries_.back().source = *note;
      entries_.back().frame.inlined |= note->inlined;
    } else if (note) {
      lone_source_ = *note;
    }
    return note.has_value();
  }

  KindId KindOf(const SampleLine& sample, const TextLines& lines) {
    if (const auto known = kinds_.find(sample.event); known != kinds_.end()) return known->second;
    if (kinds_.size() == kMaxEventKinds) {
      lines.Reject(fmt::format("is past the limit of {} kinds of event", kMaxEventKinds));
    }
    EventKind kind{sample.event.empty() ? std::string(kProfileEvent) : names_.Of(sample.event)};
    const bool timed = sample.period && IsClock(sample.event);
    kind.fields = {{std::string(kPeriodField), timed ? FieldType::kDuration : FieldType::kNumber}};
    if (BareName(sample.event).find(':') != std::string_view::npos) {
      kind.fields.push_back({std::string(kDetailsField), FieldType::kText});
    }
    return kinds_[sample.event] = FindOrAddKind(builder_, std::move(kind));
  }

  ModuleId ModuleOf(const FrameLine& frame) {
    constexpr uint64_t kKernelSpace = 0xffff'0000'0000'0000;
    const bool high = frame.address >= kKernelSpace && frame.module != "[unknown]" &&
                      frame.module != "[vsyscall]";
    const auto [entry, added] = modules_.try_emplace({frame.module, high});
    if (added) {
      entry->second = builder_.AddModule(
          {high ? ModuleKind::kKernel : ModuleKindOf(frame.module), std::string(frame.module)});
    }
    return entry->second;
  }

  FrameId FrameOf(const Entry& entry, ModuleId module, bool inlined) {
    if (entry.frame.symbol.empty()) {
      // The binary at that path may be another build, so only --symbols may name this frame.
      const ModuleAddress address(entry.frame.address);
      const Line line{builder_.AddFunction("", module, address)};
      return ForeignFrames(builder_, {address, module, Frame::kFileOffset}, {&line, 1}).front();
    }
    const auto [function, added] = functions_.try_emplace({entry.frame.symbol, module});
    if (added) {
      const bool native =
          builder_.profile().modules[module].identity.kind != ModuleKind::kGenerated;
      function->second = builder_.AddFunction(
          native ? TidyFunctionName(entry.frame.symbol) : std::string(entry.frame.symbol), module);
    }
    return builder_.AddNamedFrame(
        {function->second, builder_.String(entry.source.file), entry.source.line, inlined});
  }

  StackId Intern(StackEnd end) {
    StackId stack = EmptyStack(end);
    ModuleId module = 0;
    std::optional<uint64_t> address;
    for (const Entry& entry : std::views::reverse(entries_)) {
      // perf also calls a real function inlined, if its name in the debug info is not its symbol.
      const bool inlined =
          std::exchange(address, entry.frame.address) == entry.frame.address && entry.frame.inlined;
      if (!inlined) module = ModuleOf(entry.frame);
      stack = builder_.Push(stack, FrameOf(entry, module, inlined));
    }
    return stack;
  }

  void Flush() {
    if (sample_) Add(*sample_);
    sample_.reset();
    entries_.clear();
    lone_source_ = {};
  }

  void Add(const SampleLine& sample) {
    const bool has_details = builder_.profile().events[kind_].kind.fields.size() > 1;
    const bool has_chain = !entries_.empty();
    std::string_view details = sample.rest;
    if (!has_chain) {
      if (const auto frame = TakeFrame(details, has_details))
        entries_.push_back({*frame, lone_source_});
    }
    const uint32_t tid = sample.tid.value_or(0);
    const uint32_t pid = sample.pid.value_or(tid);
    const std::string_view process =
        pid == tid ? sample.command : process_names_.try_emplace(pid, sample.command).first->second;
    const std::array<int64_t, 2> values = {sample.period.value_or(1),
                                           has_details ? builder_.String(Trimmed(details)) : 0};
    const Nanoseconds time = sample.time.value_or(0);
    builder_.AddEvent(
        kind_, {time - std::min(start_, time), tasks_.ThreadOf(pid, process, tid, sample.command),
                Intern(has_chain ? StackEnd::kRoot : StackEnd::kNotWalked), sample.cpu, values});
  }

  const Input& input_;
  ProfileBuilder& builder_;
  TaskIndex tasks_{builder_};
  KindNames names_{builder_};
  std::optional<BareScript> bare_;
  Nanoseconds start_ = kEndOfTime;
  uint64_t side_band_ = 0;
  bool lacks_ids_ = false;  // Some samples have no thread ID.
  bool frames_have_tabs_ = false;
  absl::flat_hash_map<uint32_t, std::string_view> process_names_;
  absl::flat_hash_map<std::string_view, KindId> kinds_;
  absl::flat_hash_map<std::pair<std::string_view, bool>, ModuleId> modules_;
  absl::flat_hash_map<std::pair<std::string_view, ModuleId>, FunctionId> functions_;

  // The sample being read.
  std::optional<SampleLine> sample_;
  KindId kind_ = 0;
  std::vector<Entry> entries_;  // Innermost first.
  SourceNote lone_source_;      // Of the frame on the sample's own line.
};

}  // namespace
}  // namespace perf

bool IsPerfScript(Bytes start) {
  return perf::StartsWithSample(start) || perf::BareScript::Recognize(start);
}

void ReadPerfScript(const Input& input, ProfileBuilder& builder) {
  perf::ScriptReader(input, builder).Read();
}

}  // namespace cairn
