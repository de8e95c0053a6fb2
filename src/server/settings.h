#pragma once

#include <string>

// What the page remembers between runs. A browser would forget it, since the port changes.
namespace cairn {

// Empty if nothing was saved.
std::string LoadViewerSettings();
// Throws an Error that names the file.
void SaveViewerSettings(const std::string& text);
// Applies a JSON merge patch, and so keeps what other viewers have saved meanwhile.
void ChangeViewerSettings(const std::string& patch);

}  // namespace cairn
