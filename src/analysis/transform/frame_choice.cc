#include "analysis/transform/frame_choice.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "analysis/transform/stack_editor.h"
#include "base/error.h"
#include "runtimes/machinery.h"

namespace cairn {
namespace {

using NamedChoice = std::pair<std::string_view, FrameChoice>;
// The default is first.
constexpr std::array<NamedChoice, 3> kChoices = {{{"mixed", FrameChoice::kMixed},
                                                  {"runtime", FrameChoice::kRuntime},
                                                  {"native", FrameChoice::kNative}}};

class FrameChooser {
 public:
  FrameChooser(Profile& profile, FrameChoice choice)
      : profile_(profile),
        editor_(profile),
        choice_(choice),
        old_(std::exchange(profile.stacks, std::vector<StackNode>(kFirstStack))),
        ids_(old_.size()),
        languages_(old_.size(), ModuleKind::kFile) {}

  std::vector<StackId> Run() && {
    for (StackId id = 0; id < kFirstStack; ++id) ids_[id] = id;
    if (choice_ == FrameChoice::kNative)
      ids_[EmptyStack(StackEnd::kRuntimeFrames)] = EmptyStack(StackEnd::kRoot);
    for (StackId id = kFirstStack; id < old_.size(); ++id) {
      const auto [caller, frame] = old_[id];
      languages_[id] = IsOfRuntime(frame) ? profile_.KindOf(frame) : languages_[caller];
      language_ = languages_[id];
      ids_[id] = Extend(caller, frame);
    }
    return std::move(ids_);
  }

 private:
  bool IsOfRuntime(FrameId frame) const { return IsInterpreted(profile_.KindOf(frame)); }
  bool IsOfInterpreter(FrameId frame) const {
    return profile_.frames[frame].Has(Frame::kInterpreter);
  }

  // `caller` is one of the old stacks.
  StackId Extend(StackId caller, FrameId frame) {
    StackId base = ids_[caller];
    const bool is_of_runtime = IsOfRuntime(frame);
    if (choice_ == FrameChoice::kNative) return is_of_runtime ? base : editor_.Push(base, frame);
    // A JVM's generated code says no more than the frames that it runs.
    const bool is_hidden_host = choice_ == FrameChoice::kMixed && IsOfInterpreter(frame) &&
                                profile_.KindOf(frame) == ModuleKind::kGenerated;
    if (is_hidden_host) return base;
    if (!is_of_runtime && !IsInterpreted(languages_[caller])) return editor_.Push(base, frame);
    if (choice_ == FrameChoice::kMixed) return ExtendMixed(caller, frame);
    while (!IsInterpreted(languages_[caller]) && base >= kFirstStack)
      base = profile_.stacks[base].caller;
    return is_of_runtime ? editor_.Push(base, frame) : base;
  }

  StackId ExtendMixed(StackId caller, FrameId frame) {
    const StackId base = ids_[caller];
    if (IsOfInterpreter(frame)) {
      const std::optional<FrameId> rest = WithoutMachinery(frame);
      return rest ? editor_.Push(base, *rest) : base;
    }
    if (caller < kFirstStack) return editor_.Push(base, frame);
    const auto [outer, previous] = old_[caller];
    // The frame just outside a runtime's is the loop, with all that was inlined into that.
    if (IsOfRuntime(frame) && IsOfInterpreter(previous))
      return editor_.Push(WithoutCallers(ids_[outer]), frame);
    const ModuleKind kind = profile_.KindOf(frame);
    // V8's compiled code says no more than the frames that it runs.
    if (kind == ModuleKind::kJavaScript && profile_.KindOf(previous) == ModuleKind::kGenerated)
      return editor_.Push(WithoutCallers(ids_[outer]), frame);
    // The interpreter's JIT takes the place of its loop.
    if (kind == ModuleKind::kGenerated && IsInRuntimesOwnCode(caller)) return base;
    return editor_.Push(kind == ModuleKind::kKernel ? base : WithoutCallers(base), frame);
  }

  // Whether nothing but generated code lies between this old stack and a runtime's frame.
  bool IsInRuntimesOwnCode(StackId stack) const {
    const ModuleKind kind = profile_.KindOf(old_[stack].frame);
    return kind == ModuleKind::kPython || kind == ModuleKind::kRuby ||
           (kind == ModuleKind::kGenerated && !IsOfInterpreter(old_[stack].frame) &&
            ids_[stack] == ids_[old_[stack].caller]);
  }

  // Takes off the interpreter's frames through which a call came. In a stripped interpreter,
  // nothing tells those from its other nameless ones.
  StackId WithoutCallers(StackId stack) {
    for (; stack >= kFirstStack; stack = profile_.stacks[stack].caller) {
      const FrameId frame = profile_.stacks[stack].frame;
      const auto has_name = [&](const Line& line) {
        return profile_.functions[line.function].name != 0;
      };
      if (!IsOfInterpreter(frame)) break;
      if (std::ranges::any_of(profile_.LinesOf(frame), has_name) && WithoutMachinery(frame)) break;
    }
    return stack;
  }

  // Absent if all its functions are machinery.
  std::optional<FrameId> WithoutMachinery(FrameId frame) {
    const auto [entry, added] = remainders_.try_emplace({frame, language_}, frame);
    if (!added) return entry->second;
    std::vector<Line> kept;
    std::ranges::remove_copy_if(
        profile_.LinesOf(frame), std::back_inserter(kept), [&](const Line& line) {
          return IsCallMachinery(language_,
                                 profile_.strings[profile_.functions[line.function].name]);
        });
    if (kept.size() == profile_.LinesOf(frame).size()) return frame;
    if (kept.empty()) return entry->second = std::nullopt;
    kept.front().inlined = false;
    return entry->second = editor_.AddFrame(profile_.frames[frame], editor_.AddLines(kept));
  }

  Profile& profile_;
  StackEditor editor_;
  FrameChoice choice_;
  const std::vector<StackNode> old_;
  // By the old IDs.
  std::vector<StackId> ids_;
  std::vector<ModuleKind> languages_;  // That of the innermost runtime's frame, if there is one.
  ModuleKind language_ = ModuleKind::kFile;  // The same for the stack in hand.
  absl::flat_hash_map<std::pair<FrameId, ModuleKind>, std::optional<FrameId>> remainders_;
};

}  // namespace

std::vector<std::string> FrameChoiceNames() {
  const auto names = std::views::keys(kChoices);
  return {names.begin(), names.end()};
}

std::string_view NameOf(FrameChoice choice) {
  const auto* found = std::ranges::find(kChoices, choice, &NamedChoice::second);
  return (found != kChoices.end() ? *found : kChoices.front()).first;
}

bool HasRuntimeFrames(const Profile& profile) {
  return std::ranges::any_of(
      profile.modules, [](const Module& module) { return IsInterpreted(module.identity.kind); });
}

FrameChoice ChooseFrames(const Profile& profile, std::string_view name) {
  const auto* found = std::ranges::find(kChoices, name, &NamedChoice::first);
  if (found == kChoices.end()) Fail("the frames are mixed, runtime or native, not '{}'", name);
  return HasRuntimeFrames(profile) ? found->second : FrameChoice::kAll;
}

std::vector<StackId> KeepChosenFrames(Profile& profile, FrameChoice choice) {
  return FrameChooser(profile, choice).Run();
}

}  // namespace cairn
