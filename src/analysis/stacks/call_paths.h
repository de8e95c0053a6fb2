#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <tuple>
#include <vector>

#include "profile/profile.h"

namespace cairn {

using SymbolId = uint32_t;
using PathId = uint32_t;

enum class Role : uint8_t {
  kNative,
  kInlined,
  kKernel,
  kGenerated,
  kLabel,
  kGrafted,
  kMarker,  // [broken] or [no stack]
  kProcess,
  kFirstLanguage,  // One for each of kLanguages.
};

constexpr bool IsInterpreted(Role role) { return role >= Role::kFirstLanguage; }
constexpr bool IsFunction(Role role) { return role != Role::kMarker && role != Role::kProcess; }

std::string_view NameOf(Role role);
// Of one of a frame's lines.
Role RoleOf(const Profile& profile, FrameId frame, const Line& line);

// One level of a stack, as users see it.
struct Symbol {
  std::string name;
  std::string module;  // Its file name.
  Role role = Role::kNative;
  // The same for every symbol of one function, inlined or not.
  SymbolId function = 0;

  // With the suffix of its role, as in "schedule_[k]".
  std::string Decorated() const;
};

// Stacks as paths of functions, inlined ones included. Stacks that differ only in their addresses
// share a path. Paths are made when first asked for, and a caller's ID is below its callee's.
class CallPaths {
 public:
  enum class Detail : uint8_t {
    kFunctions,
    kGraftsApart,  // The same, but a caller that --rejoin has inferred differs from one that was
                   // seen.
    kAddresses,
  };
  struct Node {
    PathId caller = 0;
    SymbolId symbol = 0;
  };

  static constexpr PathId kEmpty = 0;
  static constexpr SymbolId kBroken = 0;
  static constexpr SymbolId kNoStack = 1;

  explicit CallPaths(const Profile& profile, Detail detail = Detail::kFunctions);

  // A broken stack's path starts with kBroken.
  PathId PathOf(StackId stack);
  PathId Extend(PathId caller, SymbolId symbol);
  SymbolId AddSymbol(std::string name, std::string_view module, Role role);

  const Profile& profile() const { return profile_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Symbol>& symbols() const { return symbols_; }
  // Outermost first.
  std::vector<SymbolId> SymbolsOf(PathId path) const;

 private:
  // Places in `frame_symbols_`. Both are zero until the frame is first met.
  struct SymbolRange {
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  PathId ExtendByFrame(PathId path, FrameId frame);
  void AddSymbolsOf(FrameId frame);
  SymbolId SymbolOf(FunctionId function, Role role);

  const Profile& profile_;
  Detail detail_;
  std::vector<Node> nodes_ = {{}};
  std::vector<Symbol> symbols_;
  std::vector<PathId> path_of_stack_;
  std::vector<StackId> missing_;
  std::vector<SymbolRange> symbols_of_frame_;
  std::vector<SymbolId> frame_symbols_ = {kBroken};  // The first is unused, so no range ends at 0.
  // Most paths have one callee. Only the rest need the hash map.
  std::vector<PathId> first_callees_ = {kEmpty};
  absl::flat_hash_map<std::pair<PathId, SymbolId>, PathId> later_callees_;
  absl::flat_hash_map<std::pair<FunctionId, Role>, SymbolId> symbol_of_function_;
  absl::flat_hash_map<std::tuple<std::string, std::string, Role>, SymbolId> symbol_ids_;
  absl::flat_hash_map<std::tuple<std::string, std::string, bool>, SymbolId> function_ids_;
};

}  // namespace cairn
