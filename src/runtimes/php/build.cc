#include "runtimes/php/build.h"

#include <re2/re2.h>

#include "base/error.h"
#include "binary/elf_symbols.h"
#include "runtimes/reading/machine_code.h"

namespace cairn::php {
namespace {

constexpr std::string_view kFileGetter = "zend_get_executed_filename_ex";

// Extensions must have the same tag as the engine. Its date is that of the minor version.
void CheckVersion(const ElfImage& image) {
  static const RE2 kTag(R"(API(20\d\d)\d{4},(N?)TS)", RE2::Latin1);
  const Section* constants = image.FindSection(".rodata");
  const std::string_view text = constants != nullptr ? AsText(constants->stored) : "";
  int year = 0;
  std::string has_no_threads;
  RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), kTag, &year, &has_no_threads);
  if (year < 2022 || year > 2025) Fail("its version is not one of 8.2 to 8.5");
  if (has_no_threads.empty()) Fail("Cairn does not read a thread-safe (ZTS) build");
}

// Two offsets differ between versions, and the function that gets the running file loads both.
cairn_php_layout ReadLayout(const ElfImage& image, const MachineCode& code, ModuleAddress globals) {
  cairn_php_layout layout{};
  code.ForEachInstruction(NeedExport(image, kFileGetter), [&](const Instruction& instruction) {
    std::vector<uint64_t> offsets = {instruction.reference - globals};
    for (const Effect& effect : instruction.effects) {
      if (effect.kind == Effect::Kind::kLoad) offsets.push_back(effect.offset);
    }
    for (const uint64_t offset : offsets) {
      if (offset == 488 || offset == 512) layout.current_frame = offset;
      if (offset == 144 || offset == 152 || offset == 168) layout.function_file = offset;
    }
  });
  if (layout.current_frame == 0 || layout.function_file == 0)
    Fail("its records are laid out in an unknown way");
  return layout;
}

}  // namespace

bool HasInterpreter(const ElfImage& image) { return FindExport(image, kFileGetter).has_value(); }

InterpreterBuild Describe(const ElfImage& image) {
  CheckVersion(image);
  const MachineCode code(image);
  const ModuleAddress globals = NeedExport(image, "executor_globals").start;
  InterpreterLoop loop{code.PartsOf(NeedExport(image, "execute_ex")),
                       InterpreterLoop::Matching::kOneGroupEach};
  if (const auto switcher = FindExport(image, "zend_fiber_switch_context"))
    loop.switchers = code.PartsOf(*switcher);
  return {.description = {.runtime = globals.value, .php = ReadLayout(image, code, globals)},
          .loop = std::make_shared<InterpreterLoop>(std::move(loop))};
}

}  // namespace cairn::php
