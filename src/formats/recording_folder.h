#pragma once

#include <string>

#include "profile/profile.h"

namespace cairn {

// Reads the Cairn recordings that lie directly in a folder as one. It passes over hidden files and
// the `.old` ones that `record` sets aside, and warns of any other file that it leaves out.
Profile ReadRecordingFolder(const std::string& path);
// For a profile that was made of several recordings.
void WarnOfSeveralRates(Profile& profile);
// False if `folder` is none.
bool IsRecordingInFolder(const std::string& file, const std::string& folder);

// The paths of a folder's files, in order, without the hidden ones and *.old.
struct FolderListing {
  std::vector<std::string> recordings;  // Cairn's own.
  std::vector<std::string> others;
};

// Throws an Error if it cannot be listed.
FolderListing ListFolder(const std::string& path);

}  // namespace cairn
