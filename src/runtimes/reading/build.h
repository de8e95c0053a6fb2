#pragma once

#include "binary/elf_image.h"
#include "runtimes/reading/format.h"
#include "runtimes/runtime_stack.h"

namespace cairn {

namespace v8 {
struct Layout;
}

// The interpreter that a program or a library holds.
struct InterpreterBuild {
  std::string problem;  // Why its frames cannot be read. Then only the language is set.
  // Its address is the one in the binary, and it has no serial.
  cairn_interpreter description{};
  std::shared_ptr<const InterpreterLoop> loop;
  std::optional<ModuleAddress> find_own_thread;  // PyGILState_GetThisThreadState.
  std::optional<ModuleAddress> name_allocator;   // _PyMem_GetCurrentAllocatorName, up to 3.11.
  std::shared_ptr<const v8::Layout> v8;
  ModuleRange constants;  // Read-only data that holds names of frames. May be empty.
};

constexpr ModuleKind KindOfLanguage(uint32_t language) {
  constexpr std::array<ModuleKind, CAIRN_LANGUAGES> kKinds = {
      ModuleKind::kPython, ModuleKind::kJavaScript, ModuleKind::kRuby, ModuleKind::kPhp,
      ModuleKind::kPerl};
  return kKinds.at(language);
}

// These two throw an Error if the binary lacks it.
ModuleRange NeedExport(const ElfImage& image, std::string_view name);
template <typename T>
T ReadExport(const ElfImage& image, std::string_view name) {
  return ByteReader(image.BytesAt(NeedExport(image, name).start), "a variable").Read<T>();
}

}  // namespace cairn
