#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>

#include "binary/elf_image.h"

namespace cairn {

struct GoFunction {
  ModuleRange range;
  std::string_view name;
  bool is_outermost = false;  // The runtime's own walks stop here.
  bool writes_sp = false;     // In ways that its table does not describe.
  // Where its tables of values start; zero if it has none.
  uint32_t frame_sizes = 0;
  uint32_t files = 0;
  uint32_t lines = 0;
  uint32_t inlined_calls = 0;
  uint32_t first_file = 0;
  std::optional<uint32_t> inline_tree;
};

struct GoInlinedCall {
  std::string_view name;
  ModuleAddress call;  // An instruction that has the position of the call.
};

// The table that Go's runtime walks and names its stacks with (pclntab), as of Go 1.18. It is in
// stripped binaries too. Its methods throw an Error where it is damaged.
class GoTable {
 public:
  // Null if the image has none. The image must outlive the result.
  static std::unique_ptr<GoTable> Open(const ElfImage& image);

  size_t size() const { return count_; }
  ModuleAddress StartOf(size_t index) const;
  GoFunction FunctionAt(size_t index) const;
  std::optional<GoFunction> Find(ModuleAddress address) const;

  // Visits the stretches of one of the function's tables, until `visit` returns false.
  void ForEachValue(const GoFunction& function, uint32_t table,
                    absl::FunctionRef<bool(ModuleRange, int32_t)> visit) const;
  std::string_view FileAt(const GoFunction& function, ModuleAddress address) const;
  uint32_t LineAt(const GoFunction& function, ModuleAddress address) const;
  // The innermost call that is inlined there.
  std::optional<GoInlinedCall> InlinedAt(const GoFunction& function, ModuleAddress address) const;

 private:
  GoTable(const ElfImage& image, ModuleAddress start);

  ByteReader At(uint64_t offset) const;
  int32_t ValueAt(const GoFunction& function, uint32_t table, ModuleAddress address) const;

  Bytes bytes_;
  Bytes function_data_;
  bool has_start_lines_ = false;  // Since Go 1.20.
  uint8_t instruction_bytes_ = 1;
  size_t count_ = 0;
  ModuleAddress text_;
  uint64_t names_ = 0;
  uint64_t units_ = 0;
  uint64_t files_ = 0;
  uint64_t values_ = 0;
  uint64_t functions_ = 0;
};

}  // namespace cairn
