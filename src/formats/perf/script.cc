#include "formats/perf/script.h"

#include <ranges>

#include "formats/foreign_frames.h"
#include "formats/perf/event_names.h"
#include "formats/perf/script_lines.h"
#include "formats/task_index.h"
#include "formats/text_input.h"

namespace cairn {
namespace perf {
namespace {

constexpr std::string_view kDetailsField = "details";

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
  return sample.event.starts_with("PERF_RECORD_") || sample.rest.starts_with("PERF_RECORD_");
}

class ScriptReader {
 public:
  ScriptReader(const Input& input, ProfileBuilder& builder) : input_(input), builder_(builder) {}

  void Read() {
    Survey();
    TextLines lines(input_.bytes);
    uint64_t side_band = 0;
    while (const std::optional<std::string_view> line = lines.Next()) {
      if (const std::optional<SampleLine> sample = SampleAt(lines, *line)) {
        Flush();
        if (IsSideBand(*sample)) {
          ++side_band;
        } else {
          sample_ = sample;
          kind_ = KindOf(*sample, lines);
        }
      } else if (line->starts_with("PERF_RECORD_")) {
        ++side_band;
      } else if (!AddToSample(*line, lines)) {
        if (!lines.lacks_newline()) lines.Reject("is neither a sample nor one of its frames");
        WarnCutShort(builder_, input_.bytes.size());
      }
    }
    Flush();
    WarnSkipped(builder_, side_band, "side-band record");
  }

 private:
  struct Entry {
    FrameLine frame;
    SourceNote source;
  };

  std::optional<SampleLine> SampleAt(const TextLines& lines, std::string_view line) const {
    const bool is_frame = input_.bytes[lines.offset()] == '\t' &&
                          ParseNumber<uint64_t>(line.substr(0, line.find(' ')), 16);
    return is_frame ? std::nullopt : ParseSampleLine(line);
  }

  // Finds the first time, and the names of main threads, which are those of their processes.
  void Survey() {
    TextLines lines(input_.bytes);
    while (const std::optional<std::string_view> line = lines.Next()) {
      const std::optional<SampleLine> sample = SampleAt(lines, *line);
      if (!sample || IsSideBand(*sample)) continue;
      start_ = std::min(start_, sample->time);
      if (sample->pid == sample->tid) process_names_[sample->tid] = sample->command;
    }
  }

  bool AddToSample(std::string_view line, const TextLines& lines) {
    if (const std::optional<FrameLine> frame = ParseFrameLine(line)) {
      const bool had_modules = !entries_.empty() && !entries_.back().frame.module.empty();
      if (lines.lacks_newline() && had_modules && !line.ends_with(')')) return false;
      if (entries_.size() == kMaxStackFrames) {
        lines.Reject(fmt::format("is past the limit of {} frames in a stack", kMaxStackFrames));
      }
      entries_.push_back({*frame});
      return true;
    }
    const std::optional<SourceNote> note = ParseSourceNote(line);
    if (note && !entries_.empty()) {
      entries_.back().source = *note;
      entries_.back().frame.inlined |= note->inlined;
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
  }

  void Add(const SampleLine& sample) {
    const bool has_details = builder_.profile().events[kind_].kind.fields.size() > 1;
    const bool has_chain = !entries_.empty();
    if (!has_chain && !has_details) {
      if (const auto frame = ParseFrameLine(sample.rest)) entries_.push_back({*frame});
    }
    const uint32_t pid = sample.pid.value_or(sample.tid);
    const std::string_view process =
        pid == sample.tid ? sample.command
                          : process_names_.try_emplace(pid, sample.command).first->second;
    const std::array<int64_t, 2> values = {sample.period.value_or(1),
                                           has_details ? builder_.String(sample.rest) : 0};
    builder_.AddEvent(
        kind_, {sample.time - start_, tasks_.ThreadOf(pid, process, sample.tid, sample.command),
                Intern(has_chain ? StackEnd::kRoot : StackEnd::kNotWalked), sample.cpu, values});
  }

  const Input& input_;
  ProfileBuilder& builder_;
  TaskIndex tasks_{builder_};
  KindNames names_{builder_};
  Nanoseconds start_ = kEndOfTime;
  absl::flat_hash_map<uint32_t, std::string_view> process_names_;
  absl::flat_hash_map<std::string_view, KindId> kinds_;
  absl::flat_hash_map<std::pair<std::string_view, bool>, ModuleId> modules_;
  absl::flat_hash_map<std::pair<std::string_view, ModuleId>, FunctionId> functions_;

  // The sample being read.
  std::optional<SampleLine> sample_;
  KindId kind_ = 0;
  std::vector<Entry> entries_;  // Innermost first.
};

}  // namespace
}  // namespace perf

bool IsPerfScript(Bytes start) {
  const std::optional<std::string_view> line = TextLines(start).Next();
  const std::optional<perf::SampleLine> sample = line ? perf::ParseSampleLine(*line) : std::nullopt;
  return sample && sample->command.find_first_of(std::string_view(";\0", 2)) == std::string::npos;
}

void ReadPerfScript(const Input& input, ProfileBuilder& builder) {
  perf::ScriptReader(input, builder).Read();
}

}  // namespace cairn
