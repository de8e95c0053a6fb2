#include "runtimes/v8/compiled_code.h"

#include "base/error.h"
#include "runtimes/v8/exits.h"

namespace cairn::v8 {
namespace {

constexpr uint32_t kKind = 15;  // Of the flags.

}  // namespace

bool Code::IsOf(const Function& function) const {
  return key == function.key || (function.bytecodes && bytecodes_hash == function.bytecodes->hash);
}

std::vector<RuntimeFrame> Code::FramesAt(uint64_t address,
                                         const std::shared_ptr<const Function>& function) const {
  const auto offset = static_cast<uint32_t>(address - start);
  if (!key) {
    const auto row =
        std::ranges::upper_bound(bytecode_by_end, offset, {}, &std::pair<uint32_t, int32_t>::first);
    return {{function, row != bytecode_by_end.end() ? function->LineOfBytecode(row->second) : 0}};
  }
  if (!exits.empty()) {
    auto nearest =
        std::ranges::lower_bound(exits, offset, {}, [](const auto& one) { return one.first; });
    if (nearest == exits.end() ||
        (nearest != exits.begin() && offset - nearest[-1].first < nearest->first - offset))
      --nearest;
    return nearest->second;
  }
  std::vector<RuntimeFrame> frames;
  const auto add = [&](const std::shared_ptr<const Function>& one, Position position) {
    frames.push_back(
        {one, one->script ? static_cast<int32_t>(one->script->LineOf(position.character)) : 0});
  };
  Position position = positions.At(offset);
  while (position.inlining >= 0) {
    if (std::max<size_t>(position.inlining, frames.size()) >= inlinings.size())
      Fail("its table of inlined calls makes no sense");
    const Inlining& inlining = inlinings[position.inlining];
    add(inlining.function ? inlining.function : function, position);
    position = inlining.call;
  }
  add(function, position);
  return frames;
}

// Nothing leads from an address to its code. But that starts with a header, which is aligned and
// has a map of its own type. WebAssembly and a copy of the builtins lie outside the heap, and have
// no maps.
std::optional<uint64_t> CompiledCode::FindHeader(uint64_t address) {
  constexpr uint64_t kAlignment = 16;
  constexpr uint64_t kMostCodeBytes = 1 << 20;
  std::array<uint8_t, kPageBytes> page{};
  if (!heap_.remote().TryCopy(address & -kPageBytes, page) || page == decltype(page){})
    Fail("its code is gone");
  bool is_in_heap = false;
  for (uint64_t at = address & -kAlignment; address - at < kMostCodeBytes; at -= kAlignment) {
    const uint64_t word = FieldAt(page, at % kPageBytes);
    if (word % 8 == 1 && word >> 47 == 0 && word >> 32 != 0) {
      const std::optional<uint16_t> type = heap_.TypeOfMap(word);
      if (type == heap_.layout().types.instructions) return at;
      is_in_heap |= type.has_value();
    }
    if (at % kPageBytes == 0 && !heap_.remote().TryCopy(at - kPageBytes, page)) break;
  }
  if (is_in_heap) Fail("its code is gone");
  return std::nullopt;
}

// From V8 11, the header only points at the record of its code.
Object CompiledCode::RecordOf(uint64_t header) {
  const Layout& layout = heap_.layout();
  const Object object = heap_.Read(header + 1, layout.types.instructions);
  return object.type == layout.types.code ? object : heap_.Read(object.At(8), layout.types.code);
}

std::pair<uint64_t, uint64_t> CompiledCode::TablesOf(const Object& record) const {
  return {record.At(heap_.layout().code_data), record.At(heap_.layout().code_data + 8)};
}

void CompiledCode::ReadOptimised(Code& code) {
  struct Row {
    uint64_t call;
    int32_t function;
  };
  const Layout& layout = heap_.layout();
  const Object data = heap_.Read(code.tables.first);
  uint64_t outer = heap_.ElementOf(data, layout.outer_function);
  if (const Object wrapper = heap_.Read(outer); wrapper.type != layout.reader.shared_type)
    outer = wrapper.At(8);
  code.key = functions_.At(outer)->key;
  code.positions = PositionTable(heap_.BytesOf(code.tables.second));
  if (code.positions.size() == 0 && layout.first_exit != 0) return ReadExits(code, data);
  const std::vector<uint8_t> rows = heap_.BytesOf(heap_.ElementOf(data, layout.inlinings));
  if (rows.empty()) return;
  const Object literals = heap_.Read(heap_.ElementOf(data, layout.literals));
  absl::flat_hash_map<int32_t, std::shared_ptr<const Function>> known;
  for (ByteReader in(rows, "a table of inlined calls"); !in.done();) {
    const auto row = in.Read<Row>();
    std::shared_ptr<const Function>& function = known[row.function];
    if (!function && row.function >= 0)
      function = functions_.At(heap_.ElementOf(literals, row.function));
    code.inlinings.push_back({Position(row.call), function});
  }
}

void CompiledCode::ReadExits(Code& code, const Object& data) {
  const Object literals = heap_.Read(heap_.ElementOf(data, heap_.layout().literals));
  absl::flat_hash_map<int32_t, std::shared_ptr<const Function>> known;
  for (const ExitPoint& point : ReadExitPoints(heap_, data, code.start, code.end)) {
    std::vector<RuntimeFrame> frames;
    for (const auto [literal, bytecode] : point.frames) {
      std::shared_ptr<const Function>& function = known[literal];
      if (!function) function = functions_.At(heap_.ElementOf(literals, literal));
      frames.push_back({function, function->LineOfBytecode(bytecode)});
    }
    std::ranges::reverse(frames);
    if (frames.empty() || static_cast<const Function&>(*frames.back().function).key != code.key)
      Fail("a translation is of another function");
    bytes_ += sizeof code.exits[0] + frames.size() * sizeof frames[0];
    code.exits.emplace_back(point.offset, std::move(frames));
  }
}

// Its table has the length of the prologue's machine code, and then that of each bytecode's.
void CompiledCode::ReadBaseline(Code& code) {
  constexpr uint8_t kPrefixes = 2;  // These bytecodes widen the operands of the next.
  const Layout& layout = heap_.layout();
  Object array = heap_.Read(code.tables.first);
  if (array.type == layout.types.interpreter_data) array = heap_.Read(array.At(8));
  const Bytecodes bytecodes(heap_, array);
  code.bytecodes_hash = bytecodes.hash;
  if (layout.bytecode_sizes.empty()) return;
  const std::vector<uint8_t> bytes =
      heap_.remote().Copy(array.start + layout.reader.bytecodes, bytecodes.size);
  const std::vector<uint8_t> table = heap_.BytesOf(code.tables.second);
  ByteReader lengths(table, "a table of baseline code");
  uint32_t end = lengths.Uleb();
  code.bytecode_by_end.emplace_back(end, -1);
  for (uint64_t at = 0; at < bytes.size() && !lengths.done();) {
    code.bytecode_by_end.emplace_back(end += lengths.Uleb(), at);
    const uint64_t width = bytes[at] < kPrefixes ? bytes[at++] + 1 : 0;
    at += FieldAt<uint8_t>(layout.bytecode_sizes, width * (layout.bytecode_sizes.size() / 3) +
                                                      FieldAt<uint8_t>(bytes, at));
  }
}

void CompiledCode::ReadAhead(uint64_t address) {
  constexpr size_t kMostCodeless = 10'000;
  const auto known = by_end_.upper_bound(address);
  if (known != by_end_.end() && known->second.start <= address) return;
  if (codeless_.size() == kMostCodeless) codeless_.clear();
  try {
    if (!IsCodeless(address) && Read(address) == nullptr) codeless_.insert(address);
  } catch (const Error&) {
    // It is tried again if a frame turns out to be there.
    return;
  }
}

// Each optimisation has a number. A function's baseline code is always the same, and its place has
// the bytecodes instead.
uint64_t CompiledCode::EditionOf(const Object& record) {
  const Layout& layout = heap_.layout();
  if ((record.At<uint32_t>(layout.code_flags) & kKind) <= layout.baseline_kind)
    return TablesOf(record).first;
  return heap_.ElementOf(heap_.Read(TablesOf(record).first), layout.outer_function - 1);
}

bool CompiledCode::IsStillThere(const Code& code) try {
  return EditionOf(RecordOf(code.header)) == code.edition;
} catch (const Error&) {
  return false;
}

// Code that is gone, as when its process ends, still counts unless other code has taken its place.
const Code* CompiledCode::Confirm(Code& known, uint64_t address) try {
  known.confirmed = Now();
  const Code* other = IsStillThere(known) ? nullptr : Read(address);
  return other != nullptr ? other : &known;
} catch (const Error&) {
  return &known;
}

const Code* CompiledCode::At(uint64_t address, Nanoseconds time) {
  const auto known = by_end_.upper_bound(address);
  Code* old = known != by_end_.end() && known->second.start <= address ? &known->second : nullptr;
  const Code* code = old != nullptr ? old : Read(address);
  if (old != nullptr && old->confirmed < time) code = Confirm(*old, address);
  if (code != nullptr && time < code->sure_from) Fail("code has been replaced since its event");
  return code;
}

const Code* CompiledCode::Read(uint64_t address) {
  constexpr size_t kMostBytes = 32 << 20;
  const Layout& layout = heap_.layout();
  const Nanoseconds began = Now();
  const std::optional<uint64_t> header = FindHeader(address);
  if (!header) return nullptr;
  const Object record = RecordOf(*header);
  const uint64_t start = *header + layout.instructions_header;
  Code code{
      *header,           start, start + record.At<uint32_t>(layout.code_size), TablesOf(record),
      EditionOf(record), began};
  const uint32_t kind = record.At<uint32_t>(layout.code_flags) & kKind;
  if (address < code.start || address >= code.end) Fail("its code is gone");
  if (kind < layout.baseline_kind) return nullptr;
  kind == layout.baseline_kind ? ReadBaseline(code) : ReadOptimised(code);
  if (TablesOf(RecordOf(*header)) != code.tables) Fail("code moved as it was read");
  bytes_ += sizeof code + (code.positions.size() + code.bytecode_by_end.size()) * 16;
  if (bytes_ > kMostBytes) {
    by_end_.clear();
    bytes_ = 0;
  }
  for (auto known = by_end_.upper_bound(code.start);
       known != by_end_.end() && known->second.start < code.end;) {
    if (code.key && known->second.key == code.key) code.sure_from = Now();
    known = by_end_.erase(known);
  }
  const uint64_t end = code.end;
  return &by_end_.emplace(end, std::move(code)).first->second;
}

}  // namespace cairn::v8
