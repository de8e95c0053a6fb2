#pragma once

#include <string>
#include <vector>

namespace cairn {

// One element of a Windows symbol path.
struct SymbolStore {
  std::string place;  // A folder, or the URL of a server.
  std::string cache;  // Where its downloads are kept; empty for the default.

  bool IsServer() const { return place.starts_with("http://") || place.starts_with("https://"); }
  bool operator==(const SymbolStore&) const = default;
};

// Reads the syntax of _NT_SYMBOL_PATH: "folder;cache*folder;srv*cache*https://server".
std::vector<SymbolStore> ParseSymbolPath(std::string_view text);
// From _NT_SYMBOL_PATH and _NT_ALT_SYMBOL_PATH.
std::vector<SymbolStore> StoresFromEnvironment();

// The files in a store that may be the PDB with this name and PdbIdentity. From a server, it is
// downloaded into the cache first; a server that fails throws an Error, once.
std::vector<std::string> FindInStore(const SymbolStore& store, const std::string& name,
                                     const std::string& identity);

}  // namespace cairn
