#include "runtimes/v8/build.h"

#include "base/error.h"
#include "binary/elf_symbols.h"

namespace cairn::v8 {
namespace {

class Constants {
 public:
  explicit Constants(const ElfImage& image) : image_(image) {}

  // The first of these that it publishes for debuggers.
  template <typename... Names>
  uint16_t operator()(const std::string& name, const Names&... others) const {
    if constexpr (sizeof...(others) > 0) {
      if (!FindExport(image_, "v8dbg_" + name)) return (*this)(others...);
    }
    return ReadExport<uint32_t>(image_, "v8dbg_" + name);
  }

 private:
  const ElfImage& image_;
};

cairn_v8_layout DescribeForReader(const Constants& of) {
  const std::string shared = "class_SharedFunctionInfo__";
  return {.function_shared = of("class_JSFunction__shared__SharedFunctionInfo"),
          .shared_script = of(shared + "script__Tagged_HeapObject_",
                              shared + "script_or_debug_info__HeapObject"),
          .shared_name = of(shared + "name_or_scope_info__Object",
                            shared + "name_or_scope_info__Tagged_Object_",
                            shared + "name_or_scope_info__Tagged_NameOrScopeInfoT_"),
          .shared_number = static_cast<uint16_t>(of(shared + "flags__int") + sizeof(uint32_t)),
          .bytecodes = of("class_BytecodeArray__data__uintptr_t"),
          .shared_type = of("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
          .script_type = of("type_Script__SCRIPT_TYPE"),
          .debug_info_type = of("type_DebugInfo__DEBUG_INFO_TYPE")};
}

// V8 publishes these wrongly, or not in each version.
void AddUnpublished(Layout& layout) {
  const auto by_major = [&](uint32_t in_10, uint32_t in_11, uint32_t in_12, uint32_t in_13) {
    return std::array{in_10, in_11, in_12, in_13}.at(layout.major - 10);
  };
  layout.bytecode_positions = by_major(32, 32, 24, 24);
  layout.instructions_header = by_major(128, 16, 32, 32);
  layout.code_data = by_major(16, 16, 8, 8);
  layout.code_flags = by_major(48, 48, 48, 52);
  layout.code_size = by_major(40, 56, 52, 56);
  layout.literals = by_major(2, 2, 2, 3);
  layout.outer_function = by_major(6, 6, 6, 7);
  layout.inlinings = layout.outer_function + 1;
  if (layout.major < 12) return;
  layout.first_exit = layout.inlinings + 4;
  layout.first_begin = by_major(0, 0, 12, 14);
  layout.safepoint_count = by_major(0, 0, 0, 4);
  layout.operand_counts = layout.major == 12 ? "5333213432103311111111111111111101111121"
                                             : "643321343331003311101111111111111111101111121";
}

}  // namespace

bool HasInterpreter(const ElfImage& image) {
  return FindExport(image, "v8dbg_off_fp_function").has_value();
}

InterpreterBuild Describe(const ElfImage& image) {
  constexpr std::array<std::pair<uint32_t, uint32_t>, 4> kVersions = {
      {{10, 2}, {11, 3}, {12, 4}, {13, 6}}};
  const std::pair version(ReadExport<uint32_t>(image, "_ZN2v88internal7Version6major_E"),
                          ReadExport<uint32_t>(image, "_ZN2v88internal7Version6minor_E"));
  if (std::ranges::count(kVersions, version) == 0) {
    Fail("it has V8 {}.{}, and Cairn reads that of Node.js 18, 20, 22 and 24", version.first,
         version.second);
  }
  const Constants of(image);
  if (of("SmiShiftSize") == 0) Fail("its V8 compresses pointers");
  auto layout = std::make_shared<Layout>(Layout{
      .reader = DescribeForReader(of),
      .major = version.first,
      .types = {of("type_Code__CODE_TYPE"),
                of("type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE"),
                of("type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
                of("type_InterpreterData__INTERPRETER_DATA_TYPE"),
                of("type_ScopeInfo__SCOPE_INFO_TYPE")},
      .baseline_kind = of("CodeKindBaseline"),
      .first_scope_variable = of("scopeinfo_idx_first_vars")});
  AddUnpublished(*layout);
  if (const auto table =
          FindVariable(image, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE")) {
    constexpr uint64_t kMostBytes = uint64_t{3} * 256;
    const Bytes sizes = ByteReader(image.BytesAt(table->start), "the sizes of bytecodes")
                            .Take(std::min(table->size(), kMostBytes));
    layout->bytecode_sizes.assign(sizes.begin(), sizes.end());
  }
  return {.description = {.v8 = layout->reader}, .v8 = layout};
}

}  // namespace cairn::v8
