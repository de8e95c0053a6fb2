#include "analysis/stacks/runs.h"

#include "analysis/query/cells.h"
#include "analysis/stacks/source_files.h"
#include "profile/copier.h"

namespace cairn {

void RunJoiner::Add(const View& view) {
  ProfileCopier copier(view.profile(), builder_);
  const Cells cells = SumByStack(view);
  for (size_t cell = 0; cell < cells.size(); ++cell)
    entries_.push_back({0, copier.StackOf(cells.examples.stacks[cell]), cells.WeightOf(cell),
                        cells.CountOf(cell)});
  ends_.push_back(entries_.size());
}

Runs RunJoiner::Finish() && {
  const auto tables = std::make_shared<Profile>(std::move(builder_).Finish());
  NameSourceFilesApart(*tables);
  Runs runs(View(*tables, {}));
  runs.own_tables = tables;
  runs.ends = std::move(ends_);
  for (WeightedPaths::Entry& entry : entries_) {
    entry.path = runs.weighted.paths.PathOf(entry.path);
    runs.weighted.total += entry.weight;
  }
  runs.weighted.entries = std::move(entries_);
  return runs;
}

}  // namespace cairn
