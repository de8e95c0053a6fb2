#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <mutex>
#include <optional>

#include "analysis/health/whole_share.h"
#include "analysis/query/group_tree.h"
#include "analysis/stacks/hot_functions.h"
#include "base/json.h"
#include "server/query.h"
#include "server/recent.h"

namespace cairn {

// The selection that a query holds.
Selection SelectionOf(const Query& query, const Profile& profile);

// A profile after one set of transforms, and what has been worked out about its stacks.
// Lock it before calling anything but profile().
class Shape {
 public:
  struct Functions {
    std::vector<FunctionWeight> list;
    uint64_t total = 0;
  };

  explicit Shape(std::shared_ptr<const Profile> profile);

  [[nodiscard]] std::unique_lock<std::mutex> Lock() { return std::unique_lock(mutex_); }
  const Profile& profile() const { return *profile_; }
  CallPaths& paths() { return paths_; }

  // Each is for the query's selection, of which `selection` is what the transforms left.
  std::shared_ptr<GroupTree> TableOf(const Query& query, const Selection& selection);
  std::shared_ptr<Functions> FunctionsOf(const Query& query, const Selection& selection);

  // Its name, module and role, and whether it is derived or nameless.
  Json Describe(const Symbol& symbol) const;

 private:
  using Name = std::pair<std::string, std::string>;  // A function's, and its module's.

  std::shared_ptr<const Profile> profile_;
  std::mutex mutex_;
  CallPaths paths_;
  absl::flat_hash_set<Name> derived_;
  absl::flat_hash_set<Name> nameless_;
  Recent<GroupTree> tables_{4};
  Recent<Functions> functions_{1};
};

// A recording with one set of names. Any thread may use it.
class Workspace {
 public:
  struct Shaped {
    std::shared_ptr<Shape> shape;
    Selection selection;  // What is left to apply.
  };

  explicit Workspace(std::shared_ptr<const Profile> recorded);

  const Profile& recorded() const { return plain_->profile(); }
  Shaped Select(const Query& query);
  // Says in words why the query selects nothing.
  std::string ExplainEmpty(const Query& query) const;
  const WholeShares& whole_shares();

 private:
  std::shared_ptr<Shape> plain_;
  std::mutex mutex_;
  Recent<Shape> transformed_{1};  // Each holds a copy of the stacks.
  std::once_flag shares_made_;
  std::optional<WholeShares> whole_shares_;
};

}  // namespace cairn
