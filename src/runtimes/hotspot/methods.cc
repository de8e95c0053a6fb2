#include "runtimes/hotspot/methods.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "runtimes/hotspot/number_stream.h"

namespace cairn::hotspot {
namespace {

std::vector<std::pair<uint32_t, uint32_t>> ReadLines(NumberStream in) {
  constexpr uint8_t kLongForm = 0xff;
  std::vector<std::pair<uint32_t, uint32_t>> lines;
  uint32_t start = 0;
  uint32_t line = 0;
  while (const uint8_t byte = in.Byte()) {
    start += byte == kLongForm ? in.Signed() : byte >> 3;
    line += byte == kLongForm ? in.Signed() : byte & 7;
    lines.emplace_back(start, line);
  }
  std::ranges::stable_sort(lines, {}, &std::pair<uint32_t, uint32_t>::first);
  return lines;
}

bool AreSame(Counts one, Counts other) {
  return one.unloadings == other.unloadings && one.pauses == other.pauses;
}

}  // namespace

uint32_t Method::LineAt(int32_t position) const {
  if (position < 0) return 0;
  const auto next = std::ranges::upper_bound(line_by_start, static_cast<uint32_t>(position), {},
                                             &std::pair<uint32_t, uint32_t>::first);
  return next != line_by_start.begin() ? next[-1].second : 0;
}

Methods::Methods(const VmStructs& structs, const Remote& remote, uint32_t version, Stepper& stepper,
                 bool counts_pauses)
    : structs_(structs),
      remote_(remote),
      version_(version),
      stepper_(stepper),
      counts_pauses_(counts_pauses) {}

// Nearly all are short, and come with their length in one read.
std::string Methods::SymbolAt(uint64_t address) const {
  std::array<uint8_t, 128> buffer{};
  const Bytes head = Bytes(buffer).first(remote_.CopySome(address, buffer));
  const auto length = FieldAt<uint16_t>(head, structs_["Symbol::_length"]);
  const uint64_t body = structs_["Symbol::_body"];
  if (body <= head.size() && length <= head.size() - body)
    return std::string(AsText(head.subspan(body, length)));
  return std::string(AsText(remote_.Copy(address + body, length)));
}

std::string Methods::SymbolIn(uint64_t pool, uint16_t index) const {
  return SymbolAt(remote_.Read(pool + structs_["ConstantPool"] + index * sizeof pool));
}

const Methods::Class& Methods::ClassAt(uint64_t address) {
  if (const auto known = classes_.find(address); known != classes_.end()) return known->second;
  std::string name = SymbolAt(remote_.Read(address + structs_["Klass::_name"]));
  // A hidden class's name ends in its address, which differs in each run.
  name.resize(std::min(name.find("+0x"), name.size()));
  // A method that the JVM has made up has a pool of its own, so this is the class's.
  const uint64_t pool = remote_.Read(address + structs_["InstanceKlass::_constants"]);
  const auto source =
      remote_.Read<uint16_t>(pool + structs_["ConstantPool::_source_file_name_index"]);
  std::string file =
      source != 0 ? name.substr(0, name.rfind('/') + 1) + SymbolIn(pool, source) : name + ".class";
  std::ranges::replace(name, '/', '.');
  return classes_[address] = {std::move(name), std::move(file)};
}

std::shared_ptr<const Method> Methods::Read(uint64_t address) {
  // HotSpot publishes neither bit in its main tables.
  constexpr uint32_t kHasLines = 1;
  const uint32_t hidden_bit = version_ == 17 ? 1 << 3 : 1 << 12;
  const std::vector<uint8_t> head = remote_.Copy(address, structs_["Method"]);
  const uint64_t fixed_at = FieldAt(head, structs_["Method::_constMethod"]);
  const auto words = remote_.Read<uint16_t>(fixed_at + structs_["ConstMethod::_constMethod_size"]);
  const std::vector<uint8_t> fixed = remote_.Copy(fixed_at, words * sizeof address);
  const uint64_t pool_at = FieldAt(fixed, structs_["ConstMethod::_constants"]);
  const Class& holder = ClassAt(remote_.Read(pool_at + structs_["ConstantPool::_pool_holder"]));

  auto method = std::make_shared<Method>();
  method->language = ModuleKind::kJava;
  method->is_call = true;
  method->file = holder.file;
  method->name = holder.name + "." +
                 SymbolIn(pool_at, FieldAt<uint16_t>(fixed, structs_["ConstMethod::_name_index"]));
  const uint64_t code_end =
      structs_["ConstMethod"] + FieldAt<uint16_t>(fixed, structs_["ConstMethod::_code_size"]);
  if (code_end > fixed.size()) Fail("a method is longer than its record");
  method->bytecodes = {ProcessAddress(fixed_at + structs_["ConstMethod"]),
                       ProcessAddress(fixed_at + code_end)};
  const auto flags = FieldAt<uint16_t>(
      fixed, structs_.FirstOf({"ConstMethod::_flags._flags", "ConstMethod::_flags"}));
  method->is_hidden =
      ((version_ == 17 ? FieldAt<uint16_t>(head, structs_["Method::_flags"]) : flags) &
       hidden_bit) != 0;
  // Traces never show it, and once its virtual thread has resumed, the walk steps over its frame.
  method->is_hidden |= method->name == "jdk.internal.vm.Continuation.enterSpecial";
  if ((flags & kHasLines) != 0)
    method->line_by_start = ReadLines({Bytes(fixed).subspan(code_end), version_});
  method->identity = absl::HashOf(method->name, method->file, method->line_by_start) | 1;
  return method;
}

// A freed method can still be read, so a reading says nothing about any other counts than the
// event's.
std::shared_ptr<const Method> Methods::At(uint64_t address, std::optional<Counts> counts) {
  constexpr size_t kMostKnown = 200'000;
  if (!counts) Fail("the counts at its event are not known");
  if (counts->pauses != 0 && !counts_pauses_) Fail("its class may have been redefined");
  if (known_.size() == kMostKnown) known_.clear();
  Known& known = known_[address];
  if (known.method && AreSame(known.counts, *counts)) return known.method;
  if (!AreSame(std::exchange(counts_of_classes_, *counts), *counts) ||
      classes_.size() == kMostKnown)
    classes_.clear();
  std::shared_ptr<const Method> method = Read(address);
  const std::optional<Counts> now = stepper_.CountsNow();
  if (!now || !AreSame(*now, *counts))
    Fail("its class may have been freed before it could be read");
  known = {std::move(method), *counts};
  return known.method;
}

}  // namespace cairn::hotspot
