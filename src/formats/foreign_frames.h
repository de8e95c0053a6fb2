#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "profile/builder.h"

// What the formats that hold names, and not raw stacks, have in common.
namespace cairn {

// The outermost frame of a broken stack, and the only frame of an event without a stack.
inline constexpr std::string_view kBrokenMarker = "[broken]";
inline constexpr std::string_view kNoStackMarker = "[no stack]";
// Absent for any other name.
std::optional<StackEnd> EndOfMarker(std::string_view name);

// Another tool's name for a native function, as Cairn would give it: without parameters.
std::string TidyFunctionName(std::string_view name);

// Goes by the names that kernels, perf and Cairn give to modules.
ModuleKind ModuleKindOf(std::string_view path);

// Whether it is lower-case hex, and not all zeros.
bool IsUsableBuildId(std::string_view id);

// For names that come without a module.
ModuleId NamelessModule(ProfileBuilder& builder, ModuleKind kind = ModuleKind::kFile);
// A function of a script, which is its module.
Line ScriptLine(ProfileBuilder& builder, std::string_view name, std::string_view script,
                uint32_t line);

// Reports know a function by its name and its file's name, which many scripts share (index.js,
// __init__.py). This tells such functions apart. The texts must outlive it.
class ScriptNames {
 public:
  // Where a function is defined. Zeros stand for what is not known.
  struct Place {
    std::string_view script;
    uint32_t line = 0;
    uint32_t column = 0;
  };

  // Every function must be added before the first is named.
  void Add(std::string_view name, const Place& place);
  // Such as "run", or "run (/app/index.js)", or "run (app.js:12:5)".
  std::string NameOf(std::string_view name, const Place& place) const;

 private:
  struct Namesakes {
    Place first;
    bool scripts_differ = false;
    bool lines_differ = false;
  };
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, Namesakes> by_name_and_file_;
};

// An address that is in no module.
FrameId StrayFrame(ProfileBuilder& builder, uint64_t address);

// The frames for one place in the code, outermost first. That is one frame with all the `lines`,
// unless it has no address or the address is known by other names. Without lines it is named later.
std::vector<FrameId> ForeignFrames(ProfileBuilder& builder, const Frame& frame,
                                   std::span<const Line> lines);

}  // namespace cairn
