#include "profile/writer.h"

#include <algorithm>

namespace cairn {
namespace {

constexpr size_t kRowsInChunk = 1 << 16;
constexpr size_t kStringsInChunk = 1 << 12;
constexpr size_t kMaxTextBytes = 32 << 10;
// Past this, the builder forgets its stacks, and those that recur are stored again.
constexpr size_t kMaxRememberedStacks = 900'000;

void WriteText(std::string_view text, ByteWriter& out) {
  text = text.substr(0, kMaxTextBytes);
  out.Uleb(text.size()).Append(AsBytes(text));
}

// Each value as its difference from the one before.
// This is most of the work of writing, so it encodes in place instead of through ByteWriter::Sleb.
void WriteDeltas(size_t first, size_t end, ByteWriter& out, auto value_at) {
  constexpr size_t kRowsInBatch = 1024;
  constexpr size_t kLongestNumber = 10;
  std::array<uint8_t, kRowsInBatch * kLongestNumber> batch;
  uint64_t previous = 0;
  for (size_t row = first; row < end;) {
    size_t size = 0;
    for (const size_t stop = std::min(end, row + kRowsInBatch); row < stop; ++row) {
      const uint64_t value = value_at(row);
      auto rest = static_cast<int64_t>(value - std::exchange(previous, value));
      for (; rest < -64 || rest > 63; rest >>= 7) batch[size++] = static_cast<uint8_t>(rest | 0x80);
      batch[size++] = static_cast<uint8_t>(rest & 0x7f);
    }
    out.Append(Bytes(batch).first(size));
  }
}

// Lets a chunk be written from a function that writes one row.
auto RowByRow(auto write_row) {
  return [write_row](size_t first, size_t end, ByteWriter& out) {
    for (size_t row = first; row < end; ++row) write_row(row, out);
  };
}

}  // namespace

ProfileWriter::ProfileWriter(std::function<void(Bytes)> write) : write_(std::move(write)) {
  pending_.Append(AsBytes(kFileMagic)).Write(kFileVersion);
}

size_t ProfileWriter::WriteRows(ChunkKind kind, size_t first, size_t end, RowWriter write,
                                uint32_t table) {
  const size_t step = kind == ChunkKind::kStrings ? kStringsInChunk : kRowsInChunk;
  for (; first < end; first += step) {
    const size_t rows = std::min(step, end - first);
    ByteWriter raw;
    write(first, first + rows, raw);
    AppendChunk(kind, table, rows, raw.bytes(), pending_);
  }
  return end;
}

void ProfileWriter::WriteTables(const Profile& profile) {
  strings_ =
      WriteRows(ChunkKind::kStrings, strings_, profile.strings.size(),
                RowByRow([&](size_t id, auto& out) { WriteText(profile.strings[id], out); }));
  modules_ = WriteRows(ChunkKind::kModules, modules_, profile.modules.size(),
                       RowByRow([&](size_t id, ByteWriter& out) {
                         const ModuleIdentity& identity = profile.modules[id].identity;
                         out.Write(identity.kind).Write(identity.fingerprint);
                         WriteText(identity.path, out);
                         WriteText(identity.build_id, out);
                       }));
  const std::vector<Frame>& frames = profile.frames;
  frames_ = WriteRows(
      ChunkKind::kFrames, frames_, frames.size(), [&](size_t first, size_t end, ByteWriter& out) {
        for (size_t id = first; id < end; ++id) {
          out.Uleb(frames[id].module).Write(frames[id].flags).Write(frames[id].source);
        }
        WriteDeltas(first, end, out, [&](size_t id) { return frames[id].address.value; });
      });
  kinds_ = WriteRows(ChunkKind::kKinds, kinds_, profile.events.size(),
                     RowByRow([&](size_t id, ByteWriter& out) {
                       const EventKind& kind = profile.events[id].kind;
                       WriteText(kind.name, out);
                       out.Uleb(kind.fields.size());
                       for (const Field& field : kind.fields)
                         WriteText(field.name, out.Write(field.type));
                     }));
}

void ProfileWriter::WriteFacts(const Profile& profile) {
  std::vector<std::pair<std::string, std::string>> changed;
  std::ranges::set_difference(profile.facts, facts_, std::back_inserter(changed));
  facts_ = profile.facts;
  WriteRows(ChunkKind::kFacts, 0, changed.size(), RowByRow([&](size_t row, ByteWriter& out) {
              WriteText(changed[row].first, out);
              WriteText(changed[row].second, out);
            }));
}

void ProfileWriter::WriteStacks(ProfileBuilder& builder) {
  std::vector<StackNode>& stacks = builder.profile_.stacks;
  const size_t id_of_row_zero = builder.next_stack_ - stacks.size();
  WriteRows(ChunkKind::kStacks, kFirstStack, stacks.size(),
            [&](size_t first, size_t end, ByteWriter& out) {
              for (size_t row = first; row < end; ++row) {
                out.Uleb(id_of_row_zero + row - stacks[row].caller);
              }
              WriteDeltas(first, end, out, [&](size_t row) { return stacks[row].frame; });
            });
  stacks.resize(kFirstStack);
  if (builder.stack_ids_.size() > kMaxRememberedStacks) builder.stack_ids_.clear();
}

void ProfileWriter::WriteTasks(ProfileBuilder& builder) {
  const std::vector processes(builder.processes_.begin(), builder.processes_.end());
  WriteRows(ChunkKind::kProcesses, 0, processes.size(), RowByRow([&](size_t row, ByteWriter& out) {
              const auto& [id, process] = processes[row];
              WriteText(process.name, out.Uleb(id).Uleb(process.pid));
            }));
  const std::vector threads(builder.threads_.begin(), builder.threads_.end());
  WriteRows(ChunkKind::kThreads, 0, threads.size(), RowByRow([&](size_t row, ByteWriter& out) {
              const auto& [id, thread] = threads[row];
              WriteText(thread.name, out.Uleb(id).Uleb(thread.tid).Uleb(thread.process));
            }));
  builder.processes_.clear();
  builder.threads_.clear();
}

void ProfileWriter::WriteEvents(Profile& profile) {
  for (KindId kind = 0; kind < profile.events.size(); ++kind) {
    EventTable& table = profile.events[kind];
    table.SortByTime();
    const auto write = [&](size_t first, size_t end, ByteWriter& out) {
      const auto write_column = [&](const auto& column) {
        WriteDeltas(first, end, out, [&](size_t row) { return column[row]; });
      };
      write_column(table.times);
      write_column(table.threads);
      write_column(table.stacks);
      write_column(table.cpus);
      std::ranges::for_each(table.values, write_column);
    };
    WriteRows(ChunkKind::kEvents, 0, table.size(), write, kind);
    if (const size_t rows = table.size(); rows > 0) {
      table = EventTable(table.kind);
      table.Reserve(std::min(rows + rows / 2, kRowsInChunk));
    }
  }
  WriteRows(ChunkKind::kLosses, 0, profile.losses.size(), RowByRow([&](size_t row, auto& out) {
              const Loss& loss = profile.losses[row];
              out.Uleb(loss.kind).Uleb(loss.time).Uleb(loss.count);
            }));
  profile.losses.clear();
}

void ProfileWriter::WriteNames(const Profile& profile) {
  const std::vector<Function>& functions = profile.functions;
  WriteRows(ChunkKind::kFunctions, 0, functions.size(), [&](size_t first, size_t end, auto& out) {
    WriteDeltas(first, end, out, [&](size_t id) { return functions[id].name; });
    WriteDeltas(first, end, out, [&](size_t id) { return functions[id].module; });
    WriteDeltas(first, end, out, [&](size_t id) { return functions[id].start.value; });
  });
  WriteRows(ChunkKind::kLines, 0, profile.frames.size(), [&](size_t first, size_t end, auto& out) {
    std::vector<Line> lines;
    for (FrameId frame = first; frame < end; ++frame) {
      out.Uleb(profile.LinesOf(frame).size());
      std::ranges::copy(profile.LinesOf(frame), std::back_inserter(lines));
    }
    for (const Line& line : lines) out.Uleb(uint64_t{line.function} * 2 + (line.inlined ? 1 : 0));
    for (const Line& line : lines) out.Uleb(line.file);
    for (const Line& line : lines) out.Uleb(line.number);
  });
  WriteRows(ChunkKind::kAdvice, 0, profile.modules.size(), RowByRow([&](size_t id, auto& out) {
              WriteText(profile.modules[id].naming_advice, out.Uleb(id));
            }));
}

void ProfileWriter::Flush() {
  if (pending_.size() > 0) write_(std::exchange(pending_, {}).bytes());
}

void ProfileWriter::Drain(ProfileBuilder& builder) {
  WriteTables(builder.profile_);
  WriteStacks(builder);
  WriteTasks(builder);
  WriteEvents(builder.profile_);
  // The duration is among these, and tells a reader how far all events are in the file.
  WriteFacts(builder.profile_);
  Flush();
}

void ProfileWriter::Finish(ProfileBuilder& builder) {
  Drain(builder);
  WriteNames(builder.profile_);
  AppendChunk(ChunkKind::kEnd, 0, 0, {}, pending_);
  Flush();
}

}  // namespace cairn
