#include "analysis/stacks/namesakes.h"

#include <algorithm>
#include <map>

#include "analysis/stacks/source_files.h"

namespace cairn {
namespace {

using File = const ModuleIdentity*;

// By SymbolId. Null for all but an interpreter's functions.
SourceFiles FilesOfSymbols(const CallPaths& paths) {
  std::map<std::string_view, File> by_name;
  for (const Module& module : paths.profile().modules) {
    if (IsInterpreted(module.identity.kind)) by_name[module.Name()] = &module.identity;
  }
  SourceFiles files;
  for (const Symbol& symbol : paths.symbols())
    files.push_back(IsInterpreted(symbol.role) ? by_name.at(symbol.module) : nullptr);
  return files;
}

// The file whose top level is the outermost one for the most weight, or null. Threads and `-m`
// start in the standard library's functions.
File ScriptOf(const WeightedPaths& weighted, const SourceFiles& files) {
  const std::vector<CallPaths::Node>& nodes = weighted.paths.nodes();
  SourceFiles outermost(nodes.size());
  for (PathId id = 1; id < nodes.size(); ++id) {
    const File outer = outermost[nodes[id].caller];
    const bool is_top_level = weighted.paths.symbols()[nodes[id].symbol].name == "<module>";
    outermost[id] = outer == nullptr && is_top_level ? files[nodes[id].symbol] : outer;
  }
  std::map<File, uint64_t> weights = {{nullptr, 0}};
  for (const WeightedPaths::Entry& entry : weighted.entries) {
    if (const File file = outermost[entry.path]) weights[file] += entry.weight;
  }
  return std::ranges::max_element(weights, {}, &decltype(weights)::value_type::second)->first;
}

// Replaces each of the old files by the one that it has become, if any.
void FollowToSuccessors(const WeightedPaths& before, const WeightedPaths& after,
                        SourceFiles& old_files, const SourceFiles& new_files) {
  const SourceFiles olds = SourceFilesOf(before.paths.profile());
  const SourceFiles news = SourceFilesOf(after.paths.profile());
  const std::vector<std::optional<size_t>> partners = PairFiles(olds, news);
  std::map<File, File> successors;
  for (size_t index = 0; index < olds.size(); ++index) {
    if (const std::optional<size_t> partner = partners[index])
      successors[olds[index]] = news[*partner];
  }
  // A script is often copied under another name to try a change.
  const File old_script = ScriptOf(before, old_files);
  const File new_script = ScriptOf(after, new_files);
  if (old_script != nullptr && new_script != nullptr &&
      std::ranges::count(successors, new_script, &decltype(successors)::value_type::second) == 0) {
    successors.try_emplace(old_script, new_script);
  }
  for (File& file : old_files) {
    if (const auto found = successors.find(file); found != successors.end()) file = found->second;
  }
}

}  // namespace

std::array<std::vector<std::string>, 2> FilesToMatchBy(const WeightedPaths& before,
                                                       const WeightedPaths& after) {
  const std::array<const CallPaths*, 2> sides = {&before.paths, &after.paths};
  std::array files = {FilesOfSymbols(before.paths), FilesOfSymbols(after.paths)};
  FollowToSuccessors(before, after, files[0], files[1]);
  // For each name, the name to show of each file that has it.
  std::map<std::string_view, std::map<File, std::string>> shown;
  for (const size_t side : {0, 1}) {
    for (SymbolId id = 0; id < files[side].size(); ++id) {
      if (const File file = files[side][id])
        shown[sides[side]->symbols()[id].name].try_emplace(file);
    }
  }
  for (auto& [name, by_file] : shown) {
    if (by_file.size() == 1) continue;
    SourceFiles all;
    for (const auto& [file, ignored] : by_file) all.push_back(file);
    const std::vector<std::string> distinct = DistinctNames(all);
    for (size_t index = 0; index < all.size(); ++index) by_file[all[index]] = distinct[index];
  }
  std::array<std::vector<std::string>, 2> names;
  for (const size_t side : {0, 1}) {
    for (SymbolId id = 0; id < files[side].size(); ++id) {
      const File file = files[side][id];
      names[side].push_back(file != nullptr ? shown[sides[side]->symbols()[id].name][file] : "");
    }
  }
  return names;
}

}  // namespace cairn
