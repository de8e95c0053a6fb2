#include "analysis/stacks/call_paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace cairn {
namespace {

constexpr PathId kNotYet = UINT32_MAX;

struct RoleText {
  std::string_view name;
  std::string_view suffix;
};
constexpr std::array<RoleText, 8> kRoleTexts = {{{"native", ""},
                                                 {"inlined", "_[i]"},
                                                 {"kernel", "_[k]"},
                                                 {"generated", "_[j]"},
                                                 {"label", "_[l]"},
                                                 {"grafted", "_[g]"},
                                                 {"marker", ""},
                                                 {"process", ""}}};

RoleText TextOf(Role role) {
  const auto index = static_cast<size_t>(role);
  if (!IsInterpreted(role)) return kRoleTexts.at(index);
  const Language& language = kLanguages.at(index - kRoleTexts.size());
  return {language.name, language.suffix};
}

Role RoleOf(const Frame& frame, ModuleKind kind) {
  if (frame.Has(Frame::kGrafted)) return Role::kGrafted;
  if (frame.Has(Frame::kLabel)) return Role::kLabel;
  if (kind == ModuleKind::kKernel) return Role::kKernel;
  if (IsInterpreted(kind)) return static_cast<Role>(kRoleTexts.size() + LanguageIndexOf(kind));
  return kind == ModuleKind::kGenerated ? Role::kGenerated : Role::kNative;
}

}  // namespace

Role RoleOf(const Profile& profile, FrameId frame, const Line& line) {
  const Role role = RoleOf(profile.frames[frame], profile.KindOf(frame));
  return line.inlined && role == Role::kNative ? Role::kInlined : role;
}

std::string_view NameOf(Role role) { return TextOf(role).name; }

std::string Symbol::Decorated() const { return name + std::string(TextOf(role).suffix); }

CallPaths::CallPaths(const Profile& profile, Detail detail)
    : profile_(profile),
      detail_(detail),
      path_of_stack_(profile.stacks.size(), kNotYet),
      symbols_of_frame_(profile.frames.size()) {
  nodes_.reserve(profile.stacks.size());
  first_callees_.reserve(profile.stacks.size());
  AddSymbol("[broken]", "", Role::kMarker);
  AddSymbol("[no stack]", "", Role::kMarker);
  for (StackId id = 0; id < kFirstStack; ++id) {
    path_of_stack_[id] = IsBroken(static_cast<StackEnd>(id)) ? Extend(kEmpty, kBroken) : kEmpty;
  }
}

SymbolId CallPaths::AddSymbol(std::string name, std::string_view module, Role role) {
  const auto [entry, added] =
      symbol_ids_.try_emplace({name, std::string(module), role}, symbols_.size());
  if (!added) return entry->second;
  const SymbolId function =
      function_ids_.try_emplace({name, std::string(module), role >= Role::kMarker}, entry->second)
          .first->second;
  symbols_.push_back({std::move(name), std::string(module), role, function});
  return entry->second;
}

SymbolId CallPaths::SymbolOf(FunctionId function, Role role) {
  const auto [entry, added] = symbol_of_function_.try_emplace({function, role});
  if (added) {
    const Module& module = profile_.modules[profile_.functions[function].module];
    entry->second = AddSymbol(profile_.NameOf(function), module.Name(), role);
  }
  return entry->second;
}

PathId CallPaths::Extend(PathId caller, SymbolId symbol) {
  const auto next = static_cast<PathId>(nodes_.size());
  if (const PathId first = first_callees_[caller]; first == kEmpty) {
    first_callees_[caller] = next;
  } else if (nodes_[first].symbol == symbol) {
    return first;
  } else if (const auto [entry, added] = later_callees_.try_emplace({caller, symbol}, next);
             !added) {
    return entry->second;
  }
  nodes_.push_back({caller, symbol});
  first_callees_.push_back(kEmpty);
  return next;
}

void CallPaths::AddSymbolsOf(FrameId id) {
  Frame frame = profile_.frames[id];
  if (detail_ == Detail::kFunctions) frame.flags &= ~Frame::kGrafted;
  const ModuleIdentity& module = profile_.modules[frame.module].identity;
  const Role role = RoleOf(frame, module.kind);
  const bool by_address = detail_ == Detail::kAddresses;
  const bool in_binary = module.kind == ModuleKind::kFile || module.kind == ModuleKind::kVdso;
  if (by_address && role == Role::kLabel) return;
  if (by_address && in_binary && !frame.Has(Frame::kNoAddress)) {
    frame_symbols_.push_back(AddSymbol(fmt::format("{}+{:#x}", module.path, frame.address.value),
                                       module.FileName(), role));
    return;
  }
  for (const Line& line : profile_.LinesOf(id)) {
    if (by_address && line.inlined) continue;
    frame_symbols_.push_back(
        SymbolOf(line.function, line.inlined && role == Role::kNative ? Role::kInlined : role));
  }
}

PathId CallPaths::ExtendByFrame(PathId path, FrameId frame) {
  SymbolRange& range = symbols_of_frame_[frame];
  if (range.end == 0) {
    range.begin = frame_symbols_.size();
    AddSymbolsOf(frame);
    range.end = frame_symbols_.size();
  }
  for (uint32_t at = range.begin; at < range.end; ++at) path = Extend(path, frame_symbols_[at]);
  return path;
}

PathId CallPaths::PathOf(StackId stack) {
  for (; path_of_stack_[stack] == kNotYet; stack = profile_.stacks[stack].caller) {
    missing_.push_back(stack);
  }
  PathId path = path_of_stack_[stack];
  for (; !missing_.empty(); missing_.pop_back()) {
    const StackId next = missing_.back();
    path = path_of_stack_[next] = ExtendByFrame(path, profile_.stacks[next].frame);
  }
  return path;
}

std::vector<SymbolId> CallPaths::SymbolsOf(PathId path) const {
  std::vector<SymbolId> found;
  for (; path != kEmpty; path = nodes_[path].caller) found.push_back(nodes_[path].symbol);
  std::ranges::reverse(found);
  return found;
}

}  // namespace cairn
