#pragma once

#include "analysis/query/selection.h"

namespace cairn {

// The names that users give, the default first.
std::vector<std::string> FrameChoiceNames();

// That of the default, for kAll.
std::string_view NameOf(FrameChoice choice);
bool HasRuntimeFrames(const Profile& profile);
// kAll if the choice would change nothing. Throws an Error for an unknown name.
FrameChoice ChooseFrames(const Profile& profile, std::string_view name);

// Replaces the profile's stacks, and returns the new ID of each old one.
std::vector<StackId> KeepChosenFrames(Profile& profile, FrameChoice choice);

}  // namespace cairn
