#include "runtimes/ruby/build.h"

#include <absl/container/btree_set.h>

#include "base/error.h"
#include "binary/elf_symbols.h"
#include "runtimes/reading/machine_code.h"

namespace cairn::ruby {
namespace {

// Ruby publishes no offsets. In 3.1 and 3.2, a class has its name among its instance variables.
constexpr std::array<cairn_ruby_layout, 5> kLayouts = {{
    // Version, frame, context, lines; and a class's path, attached object and flag of a singleton.
    {301, 64, 40, 120, 0, 0, 0},
    {302, 64, 48, 112, 0, 0, 0},
    {303, 56, 48, 112, 152, 128, 1 << 12},
    {304, 56, 48, 112, 152, 128, 1 << 13},
    {400, 56, 48, 112, 152, 136, 1 << 13},
}};

// The code that turns an ID into its string reads the table's count, and its rows 16 bytes on.
ModuleAddress FindSymbolTable(const ElfImage& image, const MachineCode& code) {
  constexpr uint64_t kRowsOffset = 16;
  const ModuleRange getter = NeedExport(image, "rb_id2str");
  std::vector<ModuleRange> functions = code.CalleesOf(getter);
  functions.insert(functions.begin(), getter);
  for (const ModuleRange function : functions) {
    absl::btree_set<ModuleAddress> variables;
    code.ForEachInstruction(function, [&](const Instruction& instruction) {
      if (instruction.flow == Flow::kNext) variables.insert(instruction.reference);
    });
    for (const ModuleAddress variable : variables) {
      if (variables.contains(variable + kRowsOffset)) return variable;
    }
  }
  Fail("its table of symbols was not found");
}

// The function that runs instructions has a table with a label for each, and no other function has
// so many.
ModuleRange FindCore(const ElfImage& image, const MachineCode& code) {
  constexpr size_t kLeastLabels = 160;
  const Section* section = image.FindSection(".data.rel.ro");
  const std::vector<uint64_t> words =
      section != nullptr ? ReadRelocatedWords(image, section->range) : std::vector<uint64_t>();
  std::pair<size_t, ModuleRange> best{};
  for (size_t start = 0; start + kLeastLabels <= words.size(); start += kLeastLabels / 4) {
    const std::optional<ModuleRange> function = code.FunctionAt(ModuleAddress(words[start]));
    if (!function) continue;
    absl::btree_set<uint64_t> labels;
    for (size_t at = start - std::min(start, kLeastLabels);
         at < std::min(words.size(), start + 2 * kLeastLabels); ++at) {
      if (function->Contains(ModuleAddress(words[at]))) labels.insert(words[at]);
    }
    if (labels.size() > best.first) best = {labels.size(), *function};
  }
  if (best.first < kLeastLabels) Fail("its loop was not found");
  return best.second;
}

// It goes by the bytes of a call, since decoding all of the code would take far longer.
std::vector<ModuleRange> FindCallers(const ElfImage& image, const MachineCode& code,
                                     ModuleAddress callee) {
  constexpr char kCall = '\xe8';
  constexpr size_t kCallBytes = 5;
  constexpr size_t kMostCallers = 16;
  std::vector<ModuleRange> callers;
  const Segment* segment = image.SegmentAt(callee);
  const std::string_view text = segment != nullptr ? AsText(segment->bytes) : "";
  for (size_t at = text.find(kCall); at != std::string_view::npos && at + kCallBytes <= text.size();
       at = text.find(kCall, at + 1)) {
    int32_t distance = 0;
    std::memcpy(&distance, &text[at + 1], sizeof distance);
    const ModuleAddress call = segment->range.start + at;
    const std::optional<ModuleRange> caller =
        call + kCallBytes + distance == callee ? code.FunctionAt(call) : std::nullopt;
    if (caller && callers.size() < kMostCallers && std::ranges::count(callers, *caller) == 0)
      callers.push_back(*caller);
  }
  if (callers.empty()) Fail("its loop was not found");
  return callers;
}

}  // namespace

bool HasInterpreter(const ElfImage& image) {
  return FindExport(image, "rb_profile_frames").has_value();
}

InterpreterBuild Describe(const ElfImage& image) {
  const auto [major, minor] = ReadExport<std::array<uint32_t, 2>>(image, "ruby_api_version");
  const auto* layout =
      std::ranges::find(kLayouts, major * 100 + minor, &cairn_ruby_layout::version);
  if (layout == kLayouts.end())
    Fail("it is version {}.{}, and Cairn reads 3.1 to 4.0", major, minor);
  const MachineCode code(image);
  const ModuleRange core = FindCore(image, code);
  // Under YJIT, a run has only the caller's frame.
  InterpreterLoop loop{.parts = {core},
                       .matching = InterpreterLoop::Matching::kOneGroupEach,
                       .continuers = FindCallers(image, code, core.start)};
  loop.parts.insert(loop.parts.end(), loop.continuers.begin(), loop.continuers.end());
  const Section* constants = image.FindSection(".rodata");
  return {.description = {.runtime = FindSymbolTable(image, code).value, .ruby = *layout},
          .loop = std::make_shared<InterpreterLoop>(std::move(loop)),
          .constants = constants != nullptr ? constants->range : ModuleRange()};
}

}  // namespace cairn::ruby
