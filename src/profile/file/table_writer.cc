#include <absl/functional/function_ref.h>

#include <algorithm>

#include "profile/file/deltas.h"
#include "profile/file/tables.h"

namespace cairn {
namespace {

constexpr size_t kMaxTextBytes = 32 << 10;
// These keep a chunk far below its limit, even if every text is as long as it may be.
constexpr size_t kRowsInSection = 1 << 16;
constexpr size_t kTextsInSection = 1 << 11;
constexpr size_t kProcessesInSection = 1 << 6;
constexpr size_t kMaxCommandLineBytes = 1 << 20;
// Smaller sections share a chunk, which saves headers. Larger ones compress better alone.
constexpr size_t kSharedChunkBytes = 1 << 10;

void WriteText(std::string_view text, ByteWriter& out) {
  text = text.substr(0, kMaxTextBytes);
  out.Uleb(text.size()).Append(AsBytes(text));
}

class SectionList {
 public:
  using RowWriter = absl::FunctionRef<void(size_t first, size_t end, ByteWriter&)>;

  void Add(Section section, size_t rows, size_t step, RowWriter write) {
    for (size_t first = 0; first < rows; first += step) {
      const size_t count = std::min(step, rows - first);
      ByteWriter content;
      write(first, first + count, content);
      // Processes repeat each other's texts, so they compress best together.
      const bool alone = std::exchange(last_, section) != section || section != Section::kProcesses
                             ? std::max(content.size(), LastSize()) >= kSharedChunkBytes
                             : LastSize() >= kMaxCommandLineBytes;
      if (chunks_.empty() || alone) chunks_.emplace_back();
      chunks_.back().Write(section).Uleb(count).Uleb(content.size()).Append(content.bytes());
    }
  }

  // write(row, out) writes one of the rows.
  void AddEach(Section section, const auto& rows, size_t step, auto write) {
    Add(section, rows.size(), step, [&](size_t first, size_t end, ByteWriter& out) {
      for (size_t row = first; row < end; ++row) write(rows[row], out);
    });
  }

  TableWriter::Chunks Finish() && { return std::move(chunks_); }

 private:
  size_t LastSize() const { return chunks_.empty() ? 0 : chunks_.back().size(); }

  TableWriter::Chunks chunks_;
  Section last_{};
};

void WriteProcess(const std::pair<ProcessId, Process>& row, ByteWriter& out) {
  const auto& [id, process] = row;
  WriteText(process.name, out.Uleb(id).Uleb(process.pid));
  out.Uleb(process.key).Uleb(process.parent ? uint64_t{*process.parent} + 1 : 0);
  WriteText(process.cgroup, out);
  WriteText(process.container, out);
  size_t words = 0;
  for (size_t bytes = 0; words < process.command_line.size() && bytes < kMaxCommandLineBytes;) {
    bytes += process.command_line[words++].size() + 1;
  }
  out.Uleb(words);
  for (const std::string& word : std::span(process.command_line).first(words)) WriteText(word, out);
}

void AddNames(const SegmentPart& part, SectionList& sections) {
  const auto& functions = part.functions;
  sections.Add(
      Section::kFunctions, functions.size(), kRowsInSection,
      [&](size_t first, size_t end, ByteWriter& out) {
        WriteDeltas(first, end, out, [&](size_t row) { return functions[row].first; });
        WriteDeltas(first, end, out, [&](size_t row) { return functions[row].second.name; });
        WriteDeltas(first, end, out, [&](size_t row) { return functions[row].second.module; });
        WriteDeltas(first, end, out, [&](size_t row) { return functions[row].second.start.value; });
      });
  const auto& frames = part.named_frames;
  sections.Add(Section::kLines, frames.size(), kRowsInSection,
               [&](size_t first, size_t end, ByteWriter& out) {
                 WriteDeltas(first, end, out, [&](size_t row) { return frames[row].first; });
                 std::vector<Line> lines;
                 for (const auto& [frame, span] : std::span(frames).subspan(first, end - first)) {
                   out.Uleb(span.count);
                   std::copy_n(part.lines.begin() + span.first, span.count,
                               std::back_inserter(lines));
                 }
                 for (const Line& line : lines) {
                   out.Uleb(uint64_t{line.function} * 2 + (line.inlined ? 1 : 0));
                 }
                 for (const Line& line : lines) out.Uleb(line.file);
                 for (const Line& line : lines) out.Uleb(line.number);
               });
  sections.AddEach(Section::kAdvice, part.advice, kTextsInSection,
                   [](const auto& row, auto& out) { WriteText(row.second, out.Uleb(row.first)); });
}

}  // namespace

TableWriter::Chunks TableWriter::Tables(const SegmentPart& part) {
  SectionList sections;
  sections.AddEach(Section::kStrings, part.strings, 2 * kTextsInSection, WriteText);
  sections.AddEach(Section::kModules, part.modules, kTextsInSection,
                   [](const ModuleIdentity& identity, ByteWriter& out) {
                     out.Write(identity.kind).Write(identity.fingerprint);
                     WriteText(identity.path, out);
                     WriteText(identity.build_id, out);
                   });
  sections.AddEach(Section::kKinds, part.kinds, 1, [](const EventKind& kind, ByteWriter& out) {
    WriteText(kind.name, out);
    out.Uleb(kind.fields.size());
    for (const Field& field : kind.fields) WriteText(field.name, out.Write(field.type));
  });
  sections.AddEach(Section::kProcesses, part.processes, kProcessesInSection, WriteProcess);
  sections.AddEach(Section::kThreads, part.threads, kTextsInSection,
                   [](const auto& row, ByteWriter& out) {
                     const auto& [id, thread] = row;
                     WriteText(thread.name, out.Uleb(id).Uleb(thread.tid).Uleb(thread.process));
                     out.Uleb(thread.key);
                   });
  const std::vector<Frame>& frames = part.frames;
  sections.Add(Section::kFrames, frames.size(), kRowsInSection,
               [&](size_t first, size_t end, ByteWriter& out) {
                 for (const Frame& frame : std::span(frames).subspan(first, end - first)) {
                   out.Uleb(frame.module).Write(frame.flags).Write(frame.source);
                 }
                 WriteDeltas(first, end, out,
                             [&](size_t row) { return frames[row].address.value; });
               });
  const std::vector<StackNode>& stacks = part.stacks;
  sections.Add(Section::kStacks, stacks.size(), kRowsInSection,
               [&](size_t first, size_t end, ByteWriter& out) {
                 for (size_t row = first; row < end; ++row) {
                   out.Uleb(next_stack_++ - stacks[row].caller);
                 }
                 WriteDeltas(first, end, out, [&](size_t row) { return stacks[row].frame; });
               });
  AddNames(part, sections);
  return std::move(sections).Finish();
}

TableWriter::Chunks TableWriter::Totals(const SegmentPart& part) {
  SectionList sections;
  sections.AddEach(Section::kLosses, part.losses, kRowsInSection, [](const Loss& loss, auto& out) {
    out.Uleb(loss.kind).Uleb(loss.time).Uleb(loss.count);
  });
  // A recorder changes a few facts twice a second, so each key is spelled out only once.
  sections.AddEach(Section::kFacts, part.facts, kTextsInSection, [&](const auto& fact, auto& out) {
    const size_t key = std::ranges::find(fact_keys_, fact.first) - fact_keys_.begin();
    out.Uleb(key);
    if (key == fact_keys_.size()) WriteText(fact_keys_.emplace_back(fact.first), out);
    WriteText(fact.second, out);
  });
  return std::move(sections).Finish();
}

}  // namespace cairn
