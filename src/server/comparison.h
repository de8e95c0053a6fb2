#pragma once

#include "analysis/stacks/difference.h"
#include "server/workspace.h"

namespace cairn {

// Two selections compared, as `cairn diff` does. Any thread may use it.
class Comparison {
 public:
  // The query selects the new side. The old one has the same selection, but its own range. Across
  // two workspaces, both have all threads of the selected ones' names.
  Comparison(Workspace& old, Workspace& fresh, const Query& query);

  Json Table(const Query& query) const;
  Json Flame(const Query& query) const;

 private:
  Json ValuesOf(const Change& self, const Change& total) const;

  std::unique_ptr<Weight> weight_;
  std::unique_ptr<Difference> difference_;
  std::vector<std::string> doubts_;
};

}  // namespace cairn
