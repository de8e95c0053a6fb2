#include "profile/file/chunk.h"
#include "profile/file/deltas.h"
#include "profile/file/tables.h"

namespace cairn {

class TableReader::SectionReader {
 public:
  SectionReader(TableReader& tables, uint64_t rows, ByteReader in)
      : tables_(tables),
        profile_(tables.profile_),
        old_(tables.version_ == 1),
        rows_(rows),
        in_(in) {}

  void Read(Section section) {
    if (rows_ > kMaxChunkRows) in_.Reject("a table has too many rows in one chunk");
    if (rows_ > in_.remaining() && section <= Section::kFacts) in_.Reject("the data ends early");
    switch (section) {
      case Section::kStrings: EachRow([&] { profile_.strings.push_back(Text()); }); break;
      case Section::kModules: EachRow([&] { ReadModule(); }); break;
      case Section::kFrames: ReadFrames(); break;
      case Section::kStacks: ReadStacks(); break;
      case Section::kProcesses: EachRow([&] { ReadProcess(); }); break;
      case Section::kThreads: EachRow([&] { ReadThread(); }); break;
      case Section::kKinds: EachRow([&] { ReadKind(); }); break;
      case Section::kFunctions: ReadFunctions(); break;
      case Section::kLines: ReadLines(); break;
      case Section::kAdvice: EachRow([&] { ReadAdvice(); }); break;
      case Section::kLosses: EachRow([&] { ReadLoss(); }); break;
      case Section::kFacts: EachRow([&] { ReadFact(); }); break;
      default: break;  // From a later release.
    }
  }

 private:
  void EachRow(auto read) {
    for (uint32_t row = 0; row < rows_; ++row) read();
  }

  std::string Text() { return std::string(AsText(in_.Take(in_.Uleb()))); }

  uint32_t Below(uint64_t id, uint64_t limit) const {
    if (id >= limit) in_.Reject("a reference leads nowhere");
    return id;
  }

  // A later release may know more kinds; they read as `other`.
  template <typename Enum>
  Enum ReadEnum(size_t last, Enum other) {
    const auto value = in_.Read<uint8_t>();
    return value <= last ? static_cast<Enum>(value) : other;
  }

  template <typename T>
  std::span<T> Grow(std::vector<T>& table) {
    table.resize(table.size() + rows_);
    return std::span(table).last(rows_);
  }

  template <typename T>
  T& AddedOrChanged(std::vector<T>& table, uint64_t id) {
    return Below(id, table.size() + 1) == table.size() ? table.emplace_back() : table[id];
  }

  // The ID that each row is about. Version 1 has none, since its rows follow on from `next`.
  std::vector<uint64_t> ReadIds(size_t next) {
    std::vector<uint64_t> ids(rows_);
    for (uint64_t& id : ids) id = next++;
    if (!old_) ReadDeltas(in_, rows_, [&](size_t row, uint64_t id) { ids[row] = id; });
    return ids;
  }

  void ReadModule() {
    const ModuleKind kind = ReadEnum(static_cast<size_t>(kLastModuleKind), ModuleKind::kUnknown);
    const auto fingerprint = in_.Read<uint32_t>();
    profile_.modules.push_back({{kind, Text(), Text(), fingerprint}});
  }

  void ReadFrames() {
    const std::span<Frame> frames = Grow(profile_.frames);
    for (Frame& frame : frames) {
      frame.module = Below(in_.Uleb(), profile_.modules.size());
      frame.flags = in_.Read<uint8_t>();
      frame.source = ReadEnum(kFrameSourceNames.size() - 1, FrameSource::kNone);
    }
    ReadDeltas(in_, rows_, [&](size_t row, uint64_t at) { frames[row].address.value = at; });
    profile_.frame_lines.resize(profile_.frames.size());
  }

  void ReadStacks() {
    StackId id = profile_.stacks.size();
    const std::span<StackNode> stacks = Grow(profile_.stacks);
    for (StackNode& stack : stacks) {
      stack.caller = Below(id - in_.Uleb(), id);
      ++id;
    }
    ReadDeltas(in_, rows_, [&](size_t row, uint64_t frame) {
      stacks[row].frame = Below(frame, profile_.frames.size());
    });
  }

  void ReadProcess() {
    Process& process = AddedOrChanged(profile_.processes, in_.Uleb());
    process = {static_cast<uint32_t>(in_.Uleb()), Text()};
    if (old_) return;
    process.key = in_.Uleb();
    if (const uint64_t parent = in_.Uleb(); parent != 0) process.parent = parent - 1;
    process.cgroup = Text();
    process.container = Text();
    for (uint64_t words = in_.Uleb(); words > 0; --words) process.command_line.push_back(Text());
  }

  void ReadThread() {
    Thread& thread = AddedOrChanged(profile_.threads, in_.Uleb());
    thread = {static_cast<uint32_t>(in_.Uleb()), Below(in_.Uleb(), profile_.processes.size()),
              Text(), old_ ? 0 : in_.Uleb()};
  }

  void ReadKind() {
    EventKind kind{Text()};
    for (uint64_t count = Below(in_.Uleb(), kMaxFields); count > 0; --count) {
      const FieldType type = ReadEnum(static_cast<size_t>(kLastFieldType), FieldType::kNumber);
      kind.fields.push_back({Text(), type});
    }
    profile_.events.push_back({std::move(kind)});
  }

  void ReadLoss() {
    profile_.losses.push_back({Below(in_.Uleb(), profile_.events.size()), in_.Uleb(), in_.Uleb()});
  }

  void ReadFact() {
    std::vector<std::string>& keys = tables_.fact_keys_;
    const size_t key = old_ ? 0 : Below(in_.Uleb(), keys.size() + 1);
    if (old_ || key == keys.size()) AddedOrChanged(keys, key) = Text();
    profile_.facts[keys[key]] = Text();
  }

  void ReadFunctions() {
    std::vector<Function>& functions = profile_.functions;
    const std::vector<uint64_t> ids = ReadIds(functions.size());
    ReadDeltas(in_, rows_, [&](size_t row, uint64_t name) {
      AddedOrChanged(functions, ids[row]).name = Below(name, profile_.strings.size());
    });
    ReadDeltas(in_, rows_, [&](size_t row, uint64_t module) {
      functions[ids[row]].module = Below(module, profile_.modules.size());
    });
    ReadDeltas(in_, rows_, [&](size_t row, uint64_t at) { functions[ids[row]].start.value = at; });
  }

  void ReadLines() {
    const size_t first = profile_.lines.size();
    size_t total = 0;
    for (const uint64_t frame : ReadIds(tables_.named_frames_)) {
      const uint32_t count = Below(in_.Uleb(), in_.offset() + in_.remaining() - total);
      profile_.frame_lines[Below(frame, profile_.frames.size())] = {
          static_cast<uint32_t>(first + total), count};
      total += count;
    }
    tables_.named_frames_ += rows_;
    profile_.lines.resize(first + total);
    const std::span<Line> lines = std::span(profile_.lines).subspan(first);
    for (Line& line : lines) {
      const uint64_t packed = in_.Uleb();
      line = {.function = Below(packed / 2, profile_.functions.size()), .inlined = packed % 2 == 1};
    }
    for (Line& line : lines) line.file = Below(in_.Uleb(), profile_.strings.size());
    for (Line& line : lines) line.number = in_.Uleb();
  }

  void ReadAdvice() {
    Module& module = profile_.modules[Below(in_.Uleb(), profile_.modules.size())];
    module.naming_advice = Text();
  }

  TableReader& tables_;
  Profile& profile_;
  bool old_;
  uint64_t rows_;
  ByteReader in_;
};

void TableReader::Read(Section section, uint64_t rows, ByteReader in) {
  SectionReader(*this, rows, in).Read(section);
}

void TableReader::ReadSections(Bytes chunk) {
  for (ByteReader in(chunk, "a chunk"); !in.done();) {
    const auto section = in.Read<Section>();
    const uint64_t rows = in.Uleb();
    Read(section, rows, ByteReader(in.Take(in.Uleb()), "a table"));
  }
}

}  // namespace cairn
