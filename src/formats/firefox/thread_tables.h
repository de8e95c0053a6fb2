#pragma once

#include <absl/container/flat_hash_map.h>

#include "formats/firefox/categories.h"
#include "formats/firefox/table_writer.h"
#include "profile/profile.h"

namespace cairn::firefox {

// The strings, functions, frames and stacks of one thread that is being written. The file's
// libraries are the profile's modules, in their order.
class ThreadTables {
 public:
  // `bases` has the address of each module's first byte.
  ThreadTables(const Profile& profile, std::span<const ModuleAddress> bases)
      : profile_(profile), bases_(bases) {}

  int64_t String(std::string_view text);
  int64_t StackRow(StackId stack);
  // The members of the thread's object that hold these tables.
  std::string Text() const;

 private:
  static constexpr int64_t kNone = -1;

  int64_t Push(int64_t caller, int64_t frame);
  int64_t MarkerRow(std::string_view name, Category category);
  // Outermost first.
  const std::vector<int64_t>& FrameRows(FrameId id);
  int64_t FunctionRow(std::string_view name, std::optional<ModuleId> module, StringId file);
  std::optional<int64_t> Relative(ModuleId module, ModuleAddress address) const;
  std::string SymbolOf(FunctionId id);

  const Profile& profile_;
  std::span<const ModuleAddress> bases_;
  Json strings_ = Json::Array();
  TableWriter stacks_{"prefix", "frame"};
  TableWriter frames_{"address",      "inlineDepth",   "category", "subcategory", "func",
                      "nativeSymbol", "innerWindowID", "line",     "column"};
  TableWriter functions_{"name",     "isJS",       "relevantForJS", "resource",
                         "fileName", "lineNumber", "columnNumber"};
  TableWriter resources_{"lib", "name", "host", "type"};
  TableWriter symbols_{"libIndex", "address", "name", "functionSize"};
  absl::flat_hash_map<std::string, int64_t> string_rows_;
  absl::flat_hash_map<StackId, int64_t> stack_rows_;
  absl::flat_hash_map<Category, int64_t> marker_rows_;
  absl::flat_hash_map<FrameId, std::vector<int64_t>> frame_rows_;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> function_rows_;
  absl::flat_hash_map<ModuleId, int64_t> resource_rows_;
  absl::flat_hash_map<FunctionId, int64_t> symbol_rows_;
};

}  // namespace cairn::firefox
