#include "runtimes/v8/functions.h"

#include <absl/hash/hash.h>

#include <charconv>

#include "base/error.h"

namespace cairn::v8 {
namespace {

constexpr uint64_t kScriptSource = 8;
constexpr uint64_t kScriptName = 16;
constexpr uint64_t kScriptLineOffset = 24;
constexpr uint64_t kScriptNumber = 64;

std::vector<uint32_t> FindLineStarts(std::u16string_view source) {
  std::vector<uint32_t> starts;
  for (size_t at = 0; at < source.size(); ++at) {
    const char16_t letter = source[at];
    if (letter > '\r' && (letter | 1) != u'\u2029') continue;
    if (letter == '\n' || letter > '\r' || (letter == '\r' && source.substr(at + 1, 1) != u"\n"))
      starts.push_back(at + 1);
  }
  return starts;
}

// An ES module's name is a URL.
std::string PathOf(const std::string& name) {
  constexpr std::string_view kScheme = "file://";
  if (!name.starts_with(kScheme)) return name.empty() ? "<anonymous>" : name;
  std::string path;
  for (size_t at = kScheme.size(); at < name.size(); ++at) {
    uint8_t byte = name[at];
    if (byte == '%' && at + 2 < name.size() &&
        std::from_chars(&name[at + 1], &name[at + 3], byte, 16).ptr == &name[at + 3]) {
      at += 2;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

}  // namespace

uint32_t Script::LineOf(int32_t character) const {
  if (character < 0 || !has_source) return 0;
  return first_line + (std::ranges::upper_bound(line_starts, static_cast<uint32_t>(character)) -
                       line_starts.begin());
}

Bytecodes::Bytecodes(Heap& heap, const Object& array) : size(array.SmallIntegerAt(8)), hash(size) {
  // It is `undefined` or zero until V8 first needs the table. Node.js has them all made at once.
  const uint64_t table = array.At(heap.layout().bytecode_positions);
  constexpr uint16_t kOddball = 131;
  if (!Heap::IsPointer(table) || heap.Read(table).type == kOddball) return;
  const std::vector<uint8_t> encoded = heap.BytesOf(table);
  positions = PositionTable(encoded);
  hash = absl::HashOf(size, encoded);
}

Functions::Identified Functions::Identify(uint64_t shared) {
  constexpr uint64_t kDebugInfoScript = 24;
  constexpr uint64_t kStringLength = 12;
  const cairn_v8_layout& layout = heap_.layout().reader;
  Identified found{heap_.Read(shared, layout.shared_type)};
  Object script = heap_.Read(found.shared.At(layout.shared_script));
  if (script.type == layout.debug_info_type) script = heap_.Read(script.At(kDebugInfoScript));
  if (script.type == layout.script_type) {
    found.script = script;
    found.script_key = cairn_v8_script_key_of(
        script.At(kScriptNumber),
        heap_.remote().Read<uint32_t>(script.At(kScriptSource) - 1 + kStringLength));
  }
  found.key =
      cairn_v8_function_key_of(found.script_key, found.shared.At<uint32_t>(layout.shared_number),
                               found.shared.At(layout.shared_name));
  return found;
}

std::shared_ptr<const Script> Functions::ScriptOf(const Identified& identified) {
  constexpr uint64_t kMostCharacters = 64 << 20;
  if (const auto known = scripts_.find(identified.script_key); known != scripts_.end())
    return known->second;
  const Object& object = identified.script.value();
  auto script = std::make_shared<Script>();
  script->name = PathOf(heap_.NameOf(object.At(kScriptName)));
  script->first_line += object.SmallIntegerAt(kScriptLineOffset);
  if (const Object source = heap_.Read(object.At(kScriptSource)); source.is_string()) {
    const std::u16string text = heap_.TextOf(source, kMostCharacters);
    script->has_source = text.size() < kMostCharacters;
    script->line_starts = FindLineStarts(text);
  }
  const Object after = heap_.Read(object.start + 1, object.type);
  for (const uint64_t field : {kScriptSource, kScriptName, kScriptNumber}) {
    if (after.At(field) != object.At(field)) Fail("a script moved as it was read");
  }
  bytes_ += sizeof *script + script->name.size() + script->line_starts.size() * sizeof(uint32_t);
  return scripts_[identified.script_key] = std::move(script);
}

// A compiled function has its name in its scope, after the variables. One that has none may have a
// name that V8 has inferred, as from an assignment.
std::string Functions::NameOf(const Object& shared) {
  constexpr uint32_t kMostListedVariables = 75;
  constexpr uint64_t kVariableCount = 24;
  const uint64_t word = shared.At(heap_.layout().reader.shared_name);
  if (!Heap::IsPointer(word)) return "";
  const Object scope = heap_.Read(word);
  if (scope.type != heap_.layout().types.scope) return heap_.NameOf(word);
  const uint64_t count = scope.SmallIntegerAt(kVariableCount);
  const uint64_t index =
      1 + heap_.layout().first_scope_variable + count + (count < kMostListedVariables ? count : 1);
  const auto [name, slot, inferred] =
      heap_.remote().Read<std::array<uint64_t, 3>>(scope.start + index * sizeof word);
  std::string text = heap_.NameOf(name);
  return text.empty() && !Heap::IsPointer(slot) ? heap_.NameOf(inferred) : text;
}

std::optional<Bytecodes> Functions::BytecodesOf(const Object& shared) {
  constexpr uint64_t kFirstField = 8;
  const Layout& layout = heap_.layout();
  if (!Heap::IsPointer(shared.At(kFirstField))) return std::nullopt;
  Object data = heap_.Read(shared.At(kFirstField));
  if (data.type == layout.types.code) data = heap_.Read(data.At(layout.code_data));
  if (data.type == layout.types.interpreter_data) data = heap_.Read(data.At(kFirstField));
  if (data.type != layout.types.bytecodes) return std::nullopt;
  return Bytecodes(heap_, data);
}

std::shared_ptr<const Function> Functions::Keep(const Identified& identified) {
  constexpr size_t kMostBytes = 64 << 20;
  if (bytes_ > kMostBytes) {
    functions_.clear();
    scripts_.clear();
    bytes_ = 0;
  }
  auto function = std::make_shared<Function>();
  function->language = ModuleKind::kJavaScript;
  function->is_call = true;
  function->key = identified.key;
  function->name = NameOf(identified.shared);
  if (function->name.empty()) function->name = "<anonymous>";
  if (identified.script) {
    function->script = ScriptOf(identified);
    function->file = function->script->name;
    function->bytecodes = BytecodesOf(identified.shared);
  }
  if (heap_.Read(identified.shared.start + 1).head != identified.shared.head &&
      Identify(identified.shared.start + 1).key != identified.key) {
    Fail("a function moved as it was read");
  }
  function->identity = absl::HashOf(function->name, function->file) | 1;
  // Bytecodes that are seldom run are dropped, and made again when they are needed.
  if (identified.script && !function->bytecodes) return function;
  bytes_ += sizeof *function + function->name.size() + function->file.size() +
            (function->bytecodes ? function->bytecodes->positions.size() * 16 : 0);
  return functions_[identified.key] = std::move(function);
}

std::shared_ptr<const Function> Functions::Find(const cairn_v8_function& seen) {
  if (const auto known = functions_.find(seen.key); known != functions_.end() && seen.shared != 0)
    return known->second;
  const Identified identified = Identify(seen.shared);
  if (identified.key != seen.key) Fail("a function moved before it was read");
  return Keep(identified);
}

std::shared_ptr<const Function> Functions::At(uint64_t shared) {
  const Identified identified = Identify(shared);
  const auto known = functions_.find(identified.key);
  return known != functions_.end() ? known->second : Keep(identified);
}

}  // namespace cairn::v8
