#include "runtimes/python/build.h"

#include <fmt/core.h>

#include <charconv>
#include <ranges>

#include "base/error.h"
#include "binary/elf_symbols.h"
#include "runtimes/python/layouts.h"
#include "runtimes/python/loop.h"

namespace cairn::python {
namespace {

constexpr std::string_view kRuntimeSection = ".PyRuntime";  // From 3.10.

// Before 3.11, no variable has the version. But the names of compiled modules do.
std::optional<uint32_t> VersionInText(const ElfImage& image) {
  constexpr std::string_view kTag = "cpython-3";
  for (const Segment& segment : image.segments() | std::views::reverse) {
    const std::string_view text = segment.writable ? "" : AsText(segment.bytes);
    const size_t tag = text.find(kTag);
    uint8_t minor = 0;
    if (tag != std::string_view::npos &&
        std::from_chars(text.data() + tag + kTag.size(), text.data() + text.size(), minor).ec ==
            std::errc()) {
      return MakeVersion(minor);
    }
  }
  return std::nullopt;
}

std::optional<uint32_t> VersionOf(const ElfImage& image, Bytes runtime) {
  if (const std::optional<uint32_t> published = PublishedVersion(runtime)) return published;
  const std::optional<ModuleRange> variable = FindExport(image, "Py_Version");
  const Bytes bytes = variable ? image.BytesAt(variable->start) : Bytes();
  return bytes.size() >= sizeof(uint32_t) ? ByteReader(bytes, "a version").Read<uint32_t>()
                                          : VersionInText(image);
}

}  // namespace

bool HasInterpreter(const ElfImage& image) {
  return image.FindSection(kRuntimeSection) != nullptr || FindExport(image, "Py_GetVersion");
}

InterpreterBuild Describe(const ElfImage& image) {
  const Section* section = image.FindSection(kRuntimeSection);
  const std::optional<ModuleRange> runtime =
      section != nullptr ? section->range : FindExport(image, "_PyRuntime");
  const Bytes bytes = runtime ? image.BytesAt(runtime->start) : Bytes();
  const std::optional<uint32_t> version = VersionOf(image, bytes);
  if (!version || !runtime)
    Fail("its version is not one of 3.{} to 3.{}", kOldestMinor, kNewestMinor);
  const cairn_python_layout layout = LayoutOf(*version, bytes);
  InterpreterBuild build{.description = {.runtime = runtime->start.value, .python = {{}, layout}}};
  build.loop = std::make_shared<InterpreterLoop>(FindLoop(image, layout));
  if (build.loop->matching != InterpreterLoop::Matching::kByAnchors && build.loop->parts.empty())
    Fail("before 3.11, they need the symbol _PyEval_EvalFrameDefault, which it does not export");
  if (const auto function = FindExport(image, "PyGILState_GetThisThreadState"))
    build.find_own_thread = function->start;
  // From 3.12 it takes a lock, and may let the GIL go meanwhile.
  if (const auto function = FindExport(image, "_PyMem_GetCurrentAllocatorName");
      function && layout.minor < 12)
    build.name_allocator = function->start;
  return build;
}

}  // namespace cairn::python
