#include "runtimes/v8/exits.h"

#include <algorithm>

#include "base/error.h"

namespace cairn::v8 {
namespace {

// A translation is a list of commands. It may say that some are those of an earlier one.
class Translations {
 public:
  Translations(const Layout& layout, std::vector<uint8_t> bytes)
      : layout_(layout), bytes_(std::move(bytes)) {}

  std::vector<ExitPoint::Frame> FramesAt(uint64_t start) {
    constexpr uint8_t kInterpretedFrames = 2;
    const auto unfold = [](uint32_t number) {
      return static_cast<int32_t>(number % 2 != 0 ? -(number / 2) : number / 2);
    };
    const uint64_t distance = Read(start, /*most=*/1).at(0).operands[0];
    if (distance != 0 && std::exchange(basis_start_, start - distance) != start - distance) {
      basis_.clear();
      basis_ = Read(basis_start_, kMostCommands);
    }
    std::vector<ExitPoint::Frame> frames;
    for (const Command& command : Read(start, kMostCommands)) {
      if (command.code < kInterpretedFrames)
        frames.push_back({unfold(command.operands[1]), unfold(command.operands[0])});
    }
    return frames;
  }

 private:
  struct Command {
    uint8_t code = 0;
    std::array<uint32_t, 2> operands{};
  };
  static constexpr size_t kMostCommands = 1 << 16;

  std::vector<Command> Read(uint64_t start, size_t most) {
    constexpr uint64_t kMostWork = 1 << 24;
    const size_t match = layout_.operand_counts.size() - 1;
    ByteReader in(bytes_, "a translation");
    in.Seek(start);
    std::vector<Command> commands;
    while (!in.done() && commands.size() < most) {
      Command command{in.Read<uint8_t>()};
      if ((command.code - layout_.first_begin < 2) != commands.empty()) break;
      if (command.code >= match) {
        // A higher code has the count in itself.
        const uint64_t count = command.code == match ? in.Uleb() : command.code - match - 1;
        if (count > basis_.size() - std::min(commands.size(), basis_.size()))
          in.Reject("it repeats too much");
        const auto same =
            std::span(basis_).subspan(std::min(commands.size(), basis_.size()), count);
        commands.insert(commands.end(), same.begin(), same.end());
        continue;
      }
      for (int index = 0; index < layout_.operand_counts[command.code] - '0'; ++index) {
        const uint64_t operand = in.Uleb();
        if (index < 2) command.operands.at(index) = operand;
      }
      commands.push_back(command);
    }
    if (commands.empty() || (work_ += commands.size()) > kMostWork) in.Reject("it makes no sense");
    return commands;
  }

  const Layout& layout_;
  std::vector<uint8_t> bytes_;
  uint64_t basis_start_ = UINT64_MAX;
  std::vector<Command> basis_;
  uint64_t work_ = 0;
};

using Uses = std::vector<std::pair<uint32_t, uint32_t>>;  // An offset, and the number of its exit.

// The table of safepoints follows the instructions.
void AddCalls(Heap& heap, uint64_t table, Uses& uses) {
  constexpr uint64_t kHeaderBytes = 16;
  const auto [count, widths] =
      heap.remote().Read<std::array<uint32_t, 2>>(table + heap.layout().safepoint_count);
  if (widths % 2 == 0) return;
  const uint64_t register_bytes = widths >> 1 & 7;
  const uint64_t offset_bytes = widths >> 4 & 7;
  const uint64_t exit_bytes = widths >> 7 & 7;
  const uint64_t row_bytes = 2 * offset_bytes + exit_bytes + 1 + register_bytes;
  const std::vector<uint8_t> rows = heap.remote().Copy(table + kHeaderBytes, count * row_bytes);
  for (ByteReader in(rows, "a table of safepoints"); !in.done();) {
    const auto number = [&](uint64_t bytes) {
      uint64_t value = 0;
      std::memcpy(&value, in.Take(bytes).data(), bytes);
      return value;
    };
    const uint64_t offset = number(offset_bytes);
    if (const uint64_t exit = number(exit_bytes); exit != 0)
      uses.emplace_back(offset - 1, exit - 1);
    in.Take(row_bytes - offset_bytes - exit_bytes);
  }
}

// A check ends in a conditional jump to its exit, which lies after all the other code.
void AddChecks(Bytes code, const absl::flat_hash_map<uint32_t, uint32_t>& exit_by_offset,
               Uses& uses) {
  constexpr uint32_t kJumpBytes = 6;
  for (uint32_t at = 0; at + kJumpBytes <= code.size(); ++at) {
    if (code[at] != 0x0f || code[at + 1] >> 4 != 8) continue;
    const auto exit = exit_by_offset.find(at + kJumpBytes + FieldAt<uint32_t>(code, at + 2));
    if (exit != exit_by_offset.end()) uses.emplace_back(at + kJumpBytes - 1, exit->second);
  }
}

}  // namespace

std::vector<ExitPoint> ReadExitPoints(Heap& heap, const Object& data, uint64_t start,
                                      uint64_t end) {
  // Each field is a small integer, in the upper half of its word.
  struct Exit {
    uint64_t bytecode;
    uint64_t translation;
    uint64_t offset;
  };
  const Layout& layout = heap.layout();
  const uint64_t fields = data.SmallIntegerAt(8) - layout.first_exit;
  const std::vector<uint8_t> bytes = heap.remote().Copy(
      data.start + (2 + layout.first_exit) * sizeof start, fields * sizeof start);
  const auto exit_at = [&](uint64_t number) { return FieldAt<Exit>(bytes, number * sizeof(Exit)); };
  absl::flat_hash_map<uint32_t, uint32_t> exit_by_offset;
  for (uint32_t number = 0; number < bytes.size() / sizeof(Exit); ++number)
    exit_by_offset[exit_at(number).offset >> 32] = number;
  Uses uses;
  AddCalls(heap, end, uses);
  AddChecks(heap.remote().Copy(start, end - start), exit_by_offset, uses);
  // In this order, most have the same basis as the last.
  std::ranges::sort(uses, {}, &Uses::value_type::second);
  Translations translations(layout, heap.BytesOf(heap.ElementOf(data, 0)));
  std::vector<ExitPoint> points;
  points.reserve(uses.size());
  for (const auto& [offset, number] : uses)
    points.push_back({offset, translations.FramesAt(exit_at(number).translation >> 32)});
  std::ranges::sort(points, {}, &ExitPoint::offset);
  return points;
}

}  // namespace cairn::v8
