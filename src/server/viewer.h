#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "analysis/query/selection.h"
#include "server/source_folders.h"
#include "symbols/debug_files.h"

namespace cairn {

class Json;
class Workspace;

// Answers the page's queries about one recording. Any thread may call it.
class Viewer {
 public:
  struct Options {
    std::string file;
    Selection start;
    SearchPaths symbols;
    SourceFolders sources;
  };

  // The profile must outlive it.
  Viewer(const Profile& profile, Options options);

  // Takes and returns JSON. Throws an Error, in words for the user.
  std::string Answer(const std::string& name, const std::string& body);

 private:
  // How far the latest loading of symbols has come.
  struct Progress {
    bool running = false;
    size_t done = 0;
    size_t total = 0;
    std::string module;
    uint64_t named = 0;  // Frames that had no name before.
    std::string error;
  };

  void StartLoadingSymbols(const std::string& folder);
  void LoadSymbols(const Workspace& old, const SearchPaths& paths);
  Json DescribeProgress();

  Options options_;
  std::mutex mutex_;  // For the rest, and for options_.symbols.
  std::shared_ptr<Workspace> workspace_;
  Progress progress_;
  std::jthread loader_;
};

}  // namespace cairn
