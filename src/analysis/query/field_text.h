#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "profile/profile.h"

namespace cairn {

// "name (ID)".
std::string ThreadText(const Profile& profile, ThreadId thread);
std::string ProcessText(const Profile& profile, ProcessId process);
// As one would type it: a word with spaces or quotes in it is quoted.
std::string CommandLineText(const std::vector<std::string>& words);
// By ProcessId: the arguments that set a process apart from the others of its name, such as the
// file that a compiler was given. An ellipsis stands for those that more of them share.
std::vector<std::string> TellingArguments(const Profile& profile);
std::string NumberText(int64_t value);
// "file:line", or nothing if the file is not known.
std::string SourceText(const Profile& profile, const Line& line);

// Whether a field's values are amounts, which can be added up.
constexpr bool IsAmount(FieldType type) {
  return type == FieldType::kNumber || type == FieldType::kDuration || type == FieldType::kBytes;
}

// The value of a field. A stack is given as its functions, from the root, with ';' between them.
std::string FieldText(const Profile& profile, FieldType type, int64_t value);

// The same, but a time is in milliseconds, and says so.
std::string LabelledFieldText(const Profile& profile, FieldType type, int64_t value);
// The same, but an amount is a number, or null.
Json FieldJson(const Profile& profile, FieldType type, int64_t value);

}  // namespace cairn
