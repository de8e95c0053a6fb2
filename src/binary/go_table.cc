#include "binary/go_table.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "binary/elf_symbols.h"

namespace cairn {
namespace {

constexpr uint32_t kMagicOfGo118 = 0xfffffff0;
constexpr uint32_t kMagicOfGo120 = 0xfffffff1;
constexpr size_t kWord = sizeof(uint64_t);

struct Header {
  uint32_t magic;
  uint16_t zero;
  uint8_t instruction_bytes;
  uint8_t pointer_bytes;
  uint64_t function_count;
  uint64_t file_count;
  uint64_t text;  // Not kept by later versions.
  uint64_t names, units, files, values, functions;
};

bool StartsWithHeader(Bytes bytes) {
  if (bytes.size() < sizeof(Header) || bytes[3] != 0xff) return false;
  const auto header = ByteReader(bytes, "Go's function table").Read<Header>();
  return (header.magic == kMagicOfGo118 || header.magic == kMagicOfGo120) && header.zero == 0 &&
         header.pointer_bytes == kWord && header.instruction_bytes > 0 &&
         header.function_count > 0 && header.functions < bytes.size() &&
         header.function_count < (bytes.size() - header.functions) / kWord;
}

std::optional<ModuleAddress> FindWord(const Image& image, bool writable,
                                      absl::FunctionRef<bool(Bytes)> matches) {
  for (const Segment& segment : image.segments()) {
    if (writable && !segment.writable) continue;
    for (size_t at = -segment.range.start.value % kWord; at + kWord <= segment.bytes.size();
         at += kWord) {
      if (matches(segment.bytes.subspan(at))) return segment.range.start + at;
    }
  }
  return std::nullopt;
}

// Another linker can merge the table into a larger section.
std::optional<ModuleAddress> FindHeader(const ElfImage& image) {
  if (const Section* section = image.FindSection(".gopclntab")) {
    if (StartsWithHeader(image.BytesAt(section->range.start))) return section->range.start;
  }
  if (image.FindSection(".go.buildinfo") == nullptr) return std::nullopt;
  return FindWord(image, false, StartsWithHeader);
}

// The runtime's description of the module, which starts with pointers into the table.
class ModuleData {
 public:
  ModuleData(const ElfImage& image, ModuleAddress table, uint64_t names) : image_(image) {
    for (const Relocation& relocation : ReadRelocations(image)) {
      relocated_[relocation.slot] = relocation.target;
    }
    const auto is_start = [&](ModuleAddress at) {
      return PointerAt(at) == table && PointerAt(at + kWord) == table + names;
    };
    for (const auto& [slot, target] : relocated_) {
      if (target == table && is_start(slot)) start_ = slot;
    }
    const std::array<uint64_t, 2> pointers = {table.value, table.value + names};
    if (start_) return;
    start_ = FindWord(image, true, [&](Bytes bytes) {
      return bytes.size() >= sizeof pointers &&
             std::memcmp(bytes.data(), &pointers, sizeof pointers) == 0;
    });
  }

  ModuleAddress Field(size_t index) const {
    return start_ ? PointerAt(*start_ + index * kWord) : ModuleAddress();
  }

 private:
  ModuleAddress PointerAt(ModuleAddress slot) const {
    if (const auto found = relocated_.find(slot); found != relocated_.end()) return found->second;
    const Bytes bytes = image_.BytesAt(slot);
    return ModuleAddress(bytes.size() >= kWord ? ByteReader(bytes, "").Read<uint64_t>() : 0);
  }

  const ElfImage& image_;
  absl::flat_hash_map<ModuleAddress, ModuleAddress> relocated_;
  std::optional<ModuleAddress> start_;
};

// The field `gofunc`, from which the offsets of inlined calls count. Its place changes while the
// table's magic number does not: it is word 40 in Go 1.20 and word 43 in Go 1.27. But since Go 1.26
// it is the first of the later fields that points into the table's own section.
ModuleAddress FindFunctionData(const ElfImage& image, const ModuleData& module, ModuleAddress table,
                               const Header& header) {
  constexpr size_t kLastField = 64;
  const size_t usual = header.magic == kMagicOfGo120 ? 40 : 38;
  if (const Section* section = image.FindSection(".gopclntab")) {
    const ModuleRange after_functions{table + header.functions, section->range.end};
    for (size_t field = usual; field <= kLastField; ++field) {
      if (after_functions.Contains(module.Field(field))) return module.Field(field);
    }
  }
  return module.Field(usual);
}

}  // namespace

std::unique_ptr<GoTable> GoTable::Open(const ElfImage& image) {
  const std::optional<ModuleAddress> start = FindHeader(image);
  std::unique_ptr<GoTable> table(start ? new GoTable(image, *start) : nullptr);
  return table && !image.CodeAt(table->text_).empty() ? std::move(table) : nullptr;
}

GoTable::GoTable(const ElfImage& image, ModuleAddress start) : bytes_(image.BytesAt(start)) {
  constexpr size_t kTextField = 22;
  const auto header = At(0).Read<Header>();
  has_start_lines_ = header.magic == kMagicOfGo120;
  instruction_bytes_ = header.instruction_bytes;
  count_ = header.function_count;
  names_ = header.names;
  units_ = header.units;
  files_ = header.files;
  values_ = header.values;
  functions_ = header.functions;
  const ModuleData module(image, start, names_);
  text_ =
      module.Field(kTextField).value != 0 ? module.Field(kTextField) : ModuleAddress(header.text);
  function_data_ = image.BytesAt(FindFunctionData(image, module, start, header));
}

ByteReader GoTable::At(uint64_t offset) const {
  ByteReader in(bytes_, "Go's function table");
  in.Seek(offset);
  return in;
}

ModuleAddress GoTable::StartOf(size_t index) const {
  return text_ + At(functions_ + index * kWord).Read<uint32_t>();
}

GoFunction GoTable::FunctionAt(size_t index) const {
  enum : uint8_t { kOutermost = 1, kWritesSp = 2, kInlinedCallsTable = 2, kInlineTreeDatum = 3 };
  struct Entry {
    uint32_t start, name, arguments, defer_return, frame_sizes, files, lines, tables, first_file;
  };
  ByteReader in = At(functions_ + At(functions_ + index * kWord + 4).Read<uint32_t>());
  const auto entry = in.Read<Entry>();
  if (has_start_lines_) in.Read<uint32_t>();
  const auto [id, flags, unused, data] = in.Read<std::array<uint8_t, 4>>();
  GoFunction function{.range = {StartOf(index), StartOf(index + 1)},
                      .name = At(names_ + entry.name).CString(),
                      .is_outermost = (flags & kOutermost) != 0,
                      .writes_sp = (flags & kWritesSp) != 0,
                      .frame_sizes = entry.frame_sizes,
                      .files = entry.files,
                      .lines = entry.lines,
                      .first_file = entry.first_file};
  if (entry.tables <= kInlinedCallsTable || data <= kInlineTreeDatum) return function;
  ByteReader tables = in.Slice(entry.tables * sizeof(uint32_t));
  function.inlined_calls = tables.Read<std::array<uint32_t, kInlinedCallsTable + 1>>().back();
  const uint32_t tree = in.Read<std::array<uint32_t, kInlineTreeDatum + 1>>().back();
  if (tree < function_data_.size()) function.inline_tree = tree;
  return function;
}

std::optional<GoFunction> GoTable::Find(ModuleAddress address) const {
  const auto indexes = std::views::iota(size_t{0}, count_ + 1);
  const size_t next =
      std::ranges::partition_point(indexes, [&](size_t i) { return StartOf(i) <= address; }) -
      indexes.begin();
  return next > 0 && next <= count_ ? std::optional(FunctionAt(next - 1)) : std::nullopt;
}

// A table alternates changes of the value, in zigzag code, with the lengths that they hold for.
void GoTable::ForEachValue(const GoFunction& function, uint32_t table,
                           absl::FunctionRef<bool(ModuleRange, int32_t)> visit) const {
  if (table == 0) return;
  ByteReader in = At(values_ + table);
  uint32_t value = -1;
  for (ModuleAddress start = function.range.start; start < function.range.end;) {
    const auto change = static_cast<uint32_t>(in.Uleb());
    if (change == 0 && start != function.range.start) return;
    value += -(change & 1) ^ change >> 1;
    const ModuleAddress end =
        start + static_cast<uint32_t>(in.Uleb()) * uint64_t{instruction_bytes_};
    if (end <= start) in.Reject("a stretch of code is empty");
    if (!visit(ModuleRange{start, end}.Within(function.range), static_cast<int32_t>(value))) return;
    start = end;
  }
}

int32_t GoTable::ValueAt(const GoFunction& function, uint32_t table, ModuleAddress address) const {
  int32_t found = -1;
  ForEachValue(function, table, [&](ModuleRange range, int32_t value) {
    if (range.Contains(address)) found = value;
    return range.end <= address;
  });
  return found;
}

std::string_view GoTable::FileAt(const GoFunction& function, ModuleAddress address) const {
  const int32_t file = ValueAt(function, function.files, address);
  if (file < 0) return "";
  const auto name =
      At(units_ + (uint64_t{function.first_file} + file) * sizeof(uint32_t)).Read<uint32_t>();
  return name != UINT32_MAX ? At(files_ + name).CString() : "";
}

uint32_t GoTable::LineAt(const GoFunction& function, ModuleAddress address) const {
  return std::max(ValueAt(function, function.lines, address), 0);
}

std::optional<GoInlinedCall> GoTable::InlinedAt(const GoFunction& function,
                                                ModuleAddress address) const {
  const int32_t index = ValueAt(function, function.inlined_calls, address);
  if (index < 0 || !function.inline_tree) return std::nullopt;
  ByteReader in(function_data_, "Go's inlined calls");
  const auto [entry_bytes, name_offset] = has_start_lines_ ? std::pair(16, 4) : std::pair(20, 12);
  in.Seek(*function.inline_tree + int64_t{index} * entry_bytes + name_offset);
  const auto [name, call] = in.Read<std::array<uint32_t, 2>>();
  // A later version may keep these elsewhere.
  ByteReader text = At(names_ + name - 1);
  if (call >= function.range.size() || (text.Read<char>() != 0 && name != 0)) return std::nullopt;
  return GoInlinedCall{text.CString(), function.range.start + call};
}

}  // namespace cairn
