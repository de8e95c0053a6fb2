#pragma once

#include "runtimes/v8/heap.h"
#include "runtimes/v8/positions.h"

namespace cairn::v8 {

struct Script {
  // Zero for a negative one.
  uint32_t LineOf(int32_t character) const;

  std::string name;
  uint32_t first_line = 1;
  std::vector<uint32_t> line_starts;  // But for the first. Empty if the source could not be read.
  bool has_source = false;
};

// A function's bytecodes, but for the bytes themselves.
struct Bytecodes {
  Bytecodes(Heap& heap, const Object& array);

  uint32_t size;
  PositionTable positions;
  uint64_t hash;  // It differs between the functions of a script.
};

struct Function : RuntimeFunction {
  int32_t LineOfBytecode(int64_t offset) const {
    const bool is_inside = bytecodes && offset < bytecodes->size;
    return static_cast<int32_t>(
        is_inside ? script->LineOf(bytecodes->positions.At(offset).character) : 0);
  }

  uint64_t key = 0;
  std::shared_ptr<const Script> script;  // Null for a builtin, as is the next.
  std::optional<Bytecodes> bytecodes;
};

// Reads and keeps the functions of one isolate. Both calls throw an Error in doubt.
class Functions {
 public:
  explicit Functions(Heap& heap) : heap_(heap) {}

  // The one that an event saw.
  std::shared_ptr<const Function> Find(const cairn_v8_function& seen);
  // The one that is at this SharedFunctionInfo now.
  std::shared_ptr<const Function> At(uint64_t shared);

 private:
  struct Identified {
    Object shared;
    std::optional<Object> script;
    uint64_t script_key = 0;
    uint64_t key = 0;
  };

  Identified Identify(uint64_t shared);
  std::shared_ptr<const Function> Keep(const Identified& identified);
  std::shared_ptr<const Script> ScriptOf(const Identified& identified);
  std::string NameOf(const Object& shared);
  std::optional<Bytecodes> BytecodesOf(const Object& shared);

  Heap& heap_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<const Function>> functions_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<const Script>> scripts_;
  size_t bytes_ = 0;
};

}  // namespace cairn::v8
