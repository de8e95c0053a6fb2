#include "formats/firefox/thread_tables.h"

#include <ranges>

#include "formats/foreign_frames.h"

namespace cairn::firefox {
namespace {

Category CategoryOf(const Frame& frame, ModuleKind kind) {
  if (frame.Has(Frame::kGrafted)) return Category::kGrafted;
  if (frame.Has(Frame::kLabel)) return Category::kLabel;
  if (kind == ModuleKind::kKernel) return Category::kKernel;
  if (IsInterpreted(kind)) return firefox::CategoryOf(LanguageOf(kind));
  return kind == ModuleKind::kGenerated ? Category::kJit : Category::kUser;
}

std::string OrNull(int64_t number, bool present) {
  return present ? std::to_string(number) : "null";
}

}  // namespace

int64_t ThreadTables::String(std::string_view text) {
  const auto [entry, added] = string_rows_.try_emplace(std::string(text), string_rows_.size());
  if (added) strings_.Push(text);
  return entry->second;
}

int64_t ThreadTables::FunctionRow(std::string_view name, std::optional<ModuleId> module,
                                  StringId file) {
  constexpr int kLibraryType = 1;
  int64_t resource = kNone;
  if (module) {
    const auto [entry, added] = resource_rows_.try_emplace(*module);
    if (added) {
      entry->second = resources_.Add(*module, String(profile_.modules[*module].identity.FileName()),
                                     kNull, kLibraryType);
    }
    resource = entry->second;
  }
  const auto [entry, added] = function_rows_.try_emplace({String(name), resource});
  if (added) {
    entry->second = functions_.Add(entry->first.first, false, false, resource,
                                   OrNull(String(profile_.strings[file]), file != 0), kNull, kNull);
  }
  return entry->second;
}

// The profiler holds addresses in 32 bits, with a sign.
std::optional<int64_t> ThreadTables::Relative(ModuleId module, ModuleAddress address) const {
  const uint64_t relative = address - bases_[module];
  return relative <= INT32_MAX ? std::optional<int64_t>(relative) : std::nullopt;
}

std::string ThreadTables::SymbolOf(FunctionId id) {
  const Function& function = profile_.functions[id];
  const std::optional<int64_t> start = Relative(function.module, function.start);
  if (!start || function.start == ModuleAddress()) return "null";
  const auto [entry, added] = symbol_rows_.try_emplace(id);
  if (added)
    entry->second = symbols_.Add(function.module, *start, String(profile_.NameOf(id)), kNull);
  return std::to_string(entry->second);
}

const std::vector<int64_t>& ThreadTables::FrameRows(FrameId id) {
  const auto [entry, added] = frame_rows_.try_emplace(id);
  if (!added) return entry->second;
  const Frame& frame = profile_.frames[id];
  const ModuleKind kind = profile_.KindOf(id);
  const bool is_stray =
      kind == ModuleKind::kUnknown && !frame.Has(Frame::kNoAddress) && !frame.Has(Frame::kLabel);
  const bool has_module = !is_stray && !frame.Has(Frame::kLabel);
  const int64_t address = has_module && !frame.Has(Frame::kNoAddress)
                              ? Relative(frame.module, frame.inside()).value_or(kNone)
                              : kNone;
  const std::span<const Line> lines = profile_.LinesOf(id);
  int depth = 0;
  for (const Line& line : lines) {
    const std::string name =
        is_stray ? fmt::format("{:#x}", frame.address.value) : profile_.NameOf(line.function);
    const int64_t function =
        FunctionRow(name, has_module ? std::optional(frame.module) : std::nullopt, line.file);
    depth += line.inlined ? 1 : 0;
    entry->second.push_back(frames_.Add(address, depth, static_cast<int>(CategoryOf(frame, kind)),
                                        0, function,
                                        address != kNone ? SymbolOf(lines[0].function) : "null", 0,
                                        OrNull(line.number, line.number != 0), kNull));
  }
  return entry->second;
}

int64_t ThreadTables::Push(int64_t caller, int64_t frame) {
  return stacks_.Add(OrNull(caller, caller != kNone), frame);
}

int64_t ThreadTables::MarkerRow(std::string_view name, Category category) {
  const auto [entry, added] = marker_rows_.try_emplace(category);
  if (added) {
    entry->second =
        Push(kNone, frames_.Add(kNone, 0, static_cast<int>(category), 0,
                                FunctionRow(name, std::nullopt, 0), kNull, 0, kNull, kNull));
  }
  return entry->second;
}

int64_t ThreadTables::StackRow(StackId stack) {
  std::vector<StackId> missing;
  for (; stack >= kFirstStack && !stack_rows_.contains(stack);
       stack = profile_.stacks[stack].caller) {
    missing.push_back(stack);
  }
  int64_t row = kNone;
  if (stack >= kFirstStack) {
    row = stack_rows_[stack];
  } else if (IsBroken(static_cast<StackEnd>(stack))) {
    row = MarkerRow(kBrokenMarker, Category::kBroken);
  }
  for (const StackId next : std::views::reverse(missing)) {
    for (const int64_t frame : FrameRows(profile_.stacks[next].frame)) row = Push(row, frame);
    stack_rows_[next] = row;
  }
  // The profiler would not count a sample without a stack.
  return row != kNone ? row : MarkerRow(kNoStackMarker, Category::kOther);
}

std::string ThreadTables::Text() const {
  return fmt::format(
      R"("stringArray":{},"resourceTable":{},"nativeSymbols":{},"funcTable":{},"frameTable":{},"stackTable":{})",
      strings_.Dump(), resources_.Text(), symbols_.Text(), functions_.Text(), frames_.Text(),
      stacks_.Text());
}

}  // namespace cairn::firefox
