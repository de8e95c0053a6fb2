#include "formats/foreign_frames.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text_input.h"
#include "symbols/demangle.h"

namespace cairn {
namespace {

std::string_view WithoutParameters(std::string_view name) {
  std::string_view rest = name;
  for (const std::string_view qualifier : {" &&", " &", " volatile", " const"}) {
    if (rest.ends_with(qualifier)) rest.remove_suffix(qualifier.size());
  }
  if (!rest.ends_with(')')) return name;
  for (int depth = 0; !rest.empty();) {
    depth += static_cast<int>(rest.back() == ')') - static_cast<int>(rest.back() == '(');
    rest.remove_suffix(1);
    if (depth == 0) break;
  }
  return rest.empty() || rest.ends_with(' ') || rest.ends_with("operator") ? name : rest;
}

std::string_view WithoutRustHash(std::string_view name) {
  constexpr std::string_view kMark = "::h";
  constexpr size_t kDigits = 16;
  const size_t mark = name.rfind(kMark);
  const bool hashed = mark != std::string_view::npos &&
                      mark + kMark.size() + kDigits == name.size() &&
                      ParseNumber<uint64_t>(name.substr(mark + kMark.size()), 16);
  return hashed ? name.substr(0, mark) : name;
}

std::string_view FileNameIn(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

bool IsSame(const Line& a, const Line& b) {
  return a.function == b.function && a.file == b.file && a.number == b.number &&
         a.inlined == b.inlined;
}

}  // namespace

std::optional<StackEnd> EndOfMarker(std::string_view name) {
  if (name == kBrokenMarker) return StackEnd::kCutElsewhere;
  return name == kNoStackMarker ? std::optional(StackEnd::kNotWalked) : std::nullopt;
}

std::string TidyFunctionName(std::string_view name) {
  if (name.starts_with('?')) return FunctionName(name);
  const size_t at = std::min(name.find('@'), name.size());
  const std::string_view suffix = name.substr(at);
  const bool is_version = suffix.starts_with("@@") || suffix.starts_with("@GLIBC");
  return FunctionName(WithoutRustHash(WithoutParameters(name.substr(0, at)))) +
         std::string(is_version ? "" : suffix);
}

ModuleKind ModuleKindOf(std::string_view path) {
  const std::string_view name = FileNameIn(path);
  if (path == "[vdso]") return ModuleKind::kVdso;
  if (path == "[unknown]") return ModuleKind::kUnknown;
  if (path == "[generated]" || path == "//anon" || path.starts_with("[JIT]") ||
      (name.starts_with("perf-") && name.ends_with(".map")) || name.starts_with("jitted-")) {
    return ModuleKind::kGenerated;
  }
  const bool in_kernel = path.starts_with("[kernel") || path.starts_with("[guest.kernel") ||
                         name.starts_with("vmlinux") || name.ends_with(".ko") ||
                         name.find(".ko.") != std::string_view::npos || name == "ntoskrnl.exe" ||
                         name.ends_with(".sys");
  return in_kernel ? ModuleKind::kKernel : ModuleKind::kFile;
}

bool IsUsableBuildId(std::string_view id) {
  return id.find_first_not_of('0') != std::string::npos &&
         id.find_first_not_of("0123456789abcdef") == std::string::npos;
}

ModuleId NamelessModule(ProfileBuilder& builder, ModuleKind kind) {
  switch (kind) {
    case ModuleKind::kKernel: return builder.AddModule({kind, "[kernel]"});
    case ModuleKind::kGenerated: return builder.AddModule({kind, "[generated]"});
    case ModuleKind::kUnknown: return builder.AddModule({kind, "[unknown]"});
    default: return builder.AddModule({IsInterpreted(kind) ? kind : ModuleKind::kFile});
  }
}

Line ScriptLine(ProfileBuilder& builder, std::string_view name, std::string_view script,
                uint32_t line) {
  const ModuleId module = builder.AddModule({ModuleKind::kGenerated, std::string(script)});
  return {builder.AddFunction(name, module), builder.String(script), line};
}

void ScriptNames::Add(std::string_view name, const Place& place) {
  Namesakes& known =
      by_name_and_file_.try_emplace({name, FileNameIn(place.script)}, Namesakes{place})
          .first->second;
  known.scripts_differ |= place.script != known.first.script;
  known.lines_differ |= place.line != known.first.line || place.column != known.first.column;
}

std::string ScriptNames::NameOf(std::string_view name, const Place& place) const {
  const std::string_view file = FileNameIn(place.script);
  const Namesakes& known = by_name_and_file_.at({name, file});
  std::string where(known.scripts_differ ? place.script : file);
  if (known.lines_differ || (name.empty() && place.line != 0))
    where += fmt::format(":{}:{}", place.line, place.column);
  if (name.empty()) return where.empty() ? "(anonymous)" : fmt::format("(anonymous {})", where);
  return where == file ? std::string(name) : fmt::format("{} ({})", name, where);
}

FrameId StrayFrame(ProfileBuilder& builder, uint64_t address) {
  return builder.AddFrame({ModuleAddress(address), NamelessModule(builder, ModuleKind::kUnknown)});
}

std::vector<FrameId> ForeignFrames(ProfileBuilder& builder, const Frame& frame,
                                   std::span<const Line> lines) {
  if (!frame.Has(Frame::kNoAddress) && (lines.empty() || !lines.front().inlined)) {
    const FrameId id = builder.AddFrame(frame);
    if (!lines.empty() && builder.profile().LinesOf(id).empty()) builder.NameFrame(id, lines);
    if (lines.empty() || std::ranges::equal(builder.profile().LinesOf(id), lines, IsSame))
      return {id};
  }
  std::vector<FrameId> frames;
  for (const Line& line : lines) {
    frames.push_back(builder.AddNamedFrame(line, frame.flags & (Frame::kLabel | Frame::kGrafted)));
  }
  return frames;
}

}  // namespace cairn
