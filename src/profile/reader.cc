#include "profile/reader.h"

#include <bit>

#include "base/error.h"
#include "base/text.h"
#include "profile/chunk.h"
#include "profile/facts.h"
#include "profile/heap.h"

namespace cairn {
namespace {

constexpr uint64_t kMaxFields = 1024;
// A file may expand to this many times its size, plus the allowance. Real ones stay under 100.
constexpr uint64_t kMaxExpansion = 2000;
constexpr uint64_t kExpansionAllowance = 64 << 20;

// Most of a file is signed LEB128 numbers of up to four bytes, whose lengths no branch predicts.
inline std::optional<int64_t> TakeShortSleb(Bytes bytes, size_t& at) {
  uint32_t word = 0;
  if (bytes.size() - at < sizeof word) return std::nullopt;
  std::memcpy(&word, &bytes[at], sizeof word);
  if ((word & 0xc0) == 0) return bytes[at++];
  const uint32_t last_bytes = ~word & 0x80808080;
  if (last_bytes == 0) return std::nullopt;
  const int length = std::countr_zero(last_bytes) / 8 + 1;
  at += length;
  const uint32_t bits =
      (word & 0x7f) | (word >> 1 & 0x7f << 7) | (word >> 2 & 0x7f << 14) | (word >> 3 & 0x7f << 21);
  const int unused = 32 - 7 * length;
  return static_cast<int32_t>(bits << unused) >> unused;
}

// Adds one chunk to the profile, and checks each ID in it.
class ChunkReader {
 public:
  ChunkReader(const Chunk& chunk, Profile& profile, size_t& named_frames)
      : raw_(chunk.Decompress()),
        in_(raw_, "a chunk"),
        header_(chunk.header),
        profile_(profile),
        named_frames_(named_frames) {}

  void Read() {
    switch (header_.kind) {
      case ChunkKind::kStrings: EachRow([&] { profile_.strings.push_back(Text()); }); break;
      case ChunkKind::kModules: EachRow([&] { ReadModule(); }); break;
      case ChunkKind::kFrames: ReadFrames(); break;
      case ChunkKind::kStacks: ReadStacks(); break;
      case ChunkKind::kProcesses: EachRow([&] { ReadProcess(); }); break;
      case ChunkKind::kThreads: EachRow([&] { ReadThread(); }); break;
      case ChunkKind::kKinds: EachRow([&] { ReadKind(); }); break;
      case ChunkKind::kEvents: ReadEvents(); break;
      case ChunkKind::kLosses: EachRow([&] { ReadLoss(); }); break;
      case ChunkKind::kFacts: EachRow([&] { ReadFact(); }); break;
      case ChunkKind::kFunctions: ReadFunctions(); break;
      case ChunkKind::kLines: ReadLines(); break;
      case ChunkKind::kAdvice: EachRow([&] { ReadAdvice(); }); break;
      default: break;  // From a later release.
    }
  }

 private:
  void EachRow(auto read) {
    for (uint32_t row = 0; row < header_.rows; ++row) read();
  }

  void ReadDeltas(auto take) {
    uint64_t value = 0;
    const size_t origin = in_.offset();
    const Bytes bytes = ByteReader(in_).Take(in_.remaining());
    size_t at = 0;
    for (uint32_t row = 0; row < header_.rows; ++row) {
      std::optional<int64_t> delta = TakeShortSleb(bytes, at);
      if (!delta) {
        in_.Seek(origin + at);
        delta = in_.Sleb();
        at = in_.offset() - origin;
      }
      take(row, value += *delta);
    }
    in_.Seek(origin + at);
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
    if (header_.rows > in_.remaining()) in_.Reject("the data ends early");
    table.resize(table.size() + header_.rows);
    return std::span(table).last(header_.rows);
  }

  template <typename T>
  T& AddedOrChanged(std::vector<T>& table) {
    const uint32_t id = Below(in_.Uleb(), table.size() + 1);
    return id == table.size() ? table.emplace_back() : table[id];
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
    ReadDeltas([&](size_t row, uint64_t address) { frames[row].address.value = address; });
    profile_.frame_lines.resize(profile_.frames.size());
  }

  void ReadStacks() {
    StackId id = profile_.stacks.size();
    const std::span<StackNode> stacks = Grow(profile_.stacks);
    for (StackNode& stack : stacks) {
      stack.caller = Below(id - in_.Uleb(), id);
      ++id;
    }
    ReadDeltas([&](size_t row, uint64_t frame) {
      stacks[row].frame = Below(frame, profile_.frames.size());
    });
  }

  void ReadProcess() {
    Process& process = AddedOrChanged(profile_.processes);
    process = {static_cast<uint32_t>(in_.Uleb()), Text()};
  }

  void ReadThread() {
    Thread& thread = AddedOrChanged(profile_.threads);
    thread = {static_cast<uint32_t>(in_.Uleb()), Below(in_.Uleb(), profile_.processes.size()),
              Text()};
  }

  void ReadKind() {
    EventKind kind{Text()};
    for (uint64_t count = Below(in_.Uleb(), kMaxFields); count > 0; --count) {
      const FieldType type = ReadEnum(static_cast<size_t>(kLastFieldType), FieldType::kNumber);
      kind.fields.push_back({Text(), type});
    }
    profile_.events.emplace_back(std::move(kind));
  }

  void ReadIds(Column<uint32_t>& column, uint64_t limit) {
    ReadDeltas([&](size_t, uint64_t id) { column.push_back(Below(id, limit)); });
  }

  void ReadEvents() {
    EventTable& table = profile_.events[Below(header_.table, profile_.events.size())];
    ReadDeltas([&](size_t, uint64_t time) { table.times.push_back(time); });
    ReadIds(table.threads, profile_.threads.size());
    ReadIds(table.stacks, profile_.stacks.size());
    ReadIds(table.cpus, uint64_t{kNoCpu} + 1);
    for (size_t field = 0; field < table.values.size(); ++field) {
      const FieldType type = table.kind.fields[field].type;
      ReadDeltas([&](size_t, uint64_t value) {
        if (type == FieldType::kText) Below(value, profile_.strings.size());
        if (type == FieldType::kThread) Below(value + 1, profile_.threads.size() + 1);
        if (type == FieldType::kStack) Below(value, profile_.stacks.size());
        table.values[field].push_back(static_cast<int64_t>(value));
      });
    }
  }

  void ReadLoss() {
    profile_.losses.push_back({Below(in_.Uleb(), profile_.events.size()), in_.Uleb(), in_.Uleb()});
  }

  void ReadFact() {
    const std::string key = Text();
    profile_.facts[key] = Text();
  }

  void ReadFunctions() {
    const std::span<Function> functions = Grow(profile_.functions);
    ReadDeltas([&](size_t row, uint64_t name) {
      functions[row].name = Below(name, profile_.strings.size());
    });
    ReadDeltas([&](size_t row, uint64_t module) {
      functions[row].module = Below(module, profile_.modules.size());
    });
    ReadDeltas([&](size_t row, uint64_t start) { functions[row].start.value = start; });
  }

  void ReadLines() {
    const size_t first = profile_.lines.size();
    size_t total = 0;
    EachRow([&] {
      const uint32_t count = Below(in_.Uleb(), raw_.size() - total);
      profile_.frame_lines[Below(named_frames_++, profile_.frames.size())] = {
          static_cast<uint32_t>(first + total), count};
      total += count;
    });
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

  std::vector<uint8_t> raw_;
  ByteReader in_;
  ChunkHeader header_;
  Profile& profile_;
  size_t& named_frames_;
};

void ReadHeader(ByteReader& file) {
  if (file.remaining() < kFileMagic.size() + sizeof kFileVersion) {
    Fail("the recording is cut short inside its header");
  }
  if (AsText(file.Take(kFileMagic.size())) != kFileMagic) Fail("this is not a Cairn recording");
  if (const auto version = file.Read<uint32_t>(); version != kFileVersion) {
    Fail(
        "the recording has format version {}, and this Cairn reads version {}; it is damaged, or "
        "needs a newer Cairn",
        version, kFileVersion);
  }
}

}  // namespace

bool IsCairnFile(Bytes bytes) { return AsText(bytes).starts_with(kFileMagic); }

Profile ReadCairnFile(Bytes bytes) {
  ByteReader file(bytes, "the recording");
  ReadHeader(file);
  std::vector<Chunk> chunks;
  std::map<KindId, size_t> rows_of_kind;
  size_t intact = file.offset();
  uint64_t expanded = 0;
  while (const std::optional<Chunk> chunk = ReadChunk(file)) {
    const ChunkHeader& header = chunk->header;
    if (header.kind == ChunkKind::kEvents) {
      rows_of_kind[header.table] += std::min(header.rows, header.raw_bytes);
    }
    expanded += header.raw_bytes;
    chunks.push_back(*chunk);
    intact = file.offset();
  }
  if (expanded > bytes.size() * kMaxExpansion + kExpansionAllowance) {
    Fail("the recording claims to expand to {}, past the limit of {} times its size",
         ByteSize(expanded), kMaxExpansion);
  }

  Profile profile;
  size_t named_frames = 0;
  for (const Chunk& chunk : chunks) {
    try {
      const size_t old_kinds = profile.events.size();
      ChunkReader(chunk, profile, named_frames).Read();
      for (KindId kind = old_kinds; kind < profile.events.size(); ++kind) {
        profile.events[kind].Reserve(rows_of_kind[kind]);
      }
    } catch (const Error& error) {
      Fail("the recording is corrupt near byte {}: {}", chunk.stored.data() - bytes.data(),
           error.what());
    }
  }
  for (EventTable& table : profile.events) table.SortByTime();
  JoinHeapEvents(profile);
  if (chunks.empty() || chunks.back().header.kind != ChunkKind::kEnd) {
    profile.warnings.push_back(fmt::format(
        "the recording was cut short or damaged at byte {} of {}; its first {:.2f} s are intact",
        intact, bytes.size(),
        InUnits(facts::Number(profile, facts::kDuration).value_or(0), kSecond)));
  }
  return profile;
}

}  // namespace cairn
