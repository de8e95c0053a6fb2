#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "analysis/query/selection.h"
#include "server/recent.h"
#include "server/source_folders.h"
#include "symbols/debug_files.h"

namespace cairn {

class Comparison;
class Json;
class Query;
class Workspace;

// Answers the page's queries about one recording. Any thread may call it.
class Viewer {
 public:
  struct Options {
    std::string file;
    Selection start;
    SearchPaths symbols;
    SourceFolders sources;
    std::vector<std::string> where;
    std::string old_file;  // A recording to compare with, if `old` is not null.
    std::shared_ptr<const Profile> old;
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

  // The query's member of this name may give a time of a store, in seconds since 1970.
  std::shared_ptr<Workspace> WorkspaceOf(const Query& query, std::string_view span);
  std::shared_ptr<Comparison> ComparisonOf(const Query& query);
  SearchPaths SymbolPaths();
  Json Describe(const Workspace& workspace, const Query& query) const;
  void StartLoadingSymbols(std::shared_ptr<Workspace> old, const Query& query);
  void LoadSymbols(const Workspace& old, const std::string& span, const SearchPaths& paths);
  Json NewNamesOf(const Query& query);
  Json DescribeProgress();

  Options options_;
  std::shared_ptr<Workspace> old_;
  std::mutex comparing_;
  Recent<Comparison> comparisons_{1};
  std::mutex reading_;  // Reading a store takes long, and must not hold up the answers on progress.
  Recent<Workspace> spans_{2};
  std::mutex mutex_;  // For the rest, and for options_.symbols.
  std::shared_ptr<Workspace> workspace_;
  uint64_t namings_ = 0;
  std::map<std::string, std::set<std::string>> new_names_;  // Of functions that had none.
  Progress progress_;
  std::jthread loader_;
  std::jthread first_reader_;
};

}  // namespace cairn
