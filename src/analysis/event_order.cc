#include "analysis/event_order.h"

#include <queue>

namespace cairn {

void ForEachEventInOrder(const View& view, bool every_kind,
                         absl::FunctionRef<bool(const EventTable&, size_t)> visit) {
  const EventFilter& filter = view.filter();
  using Next = std::tuple<Nanoseconds, const EventTable*, size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  const auto offer = [&](const EventTable& table, size_t row) {
    if (row < table.size() && table.times[row] < filter.to()) {
      queue.emplace(table.times[row], &table, row);
    }
  };
  for (const EventTable& table : view.profile().events) {
    if (every_kind || &table == &view.table()) offer(table, table.LowerBound(filter.from()));
  }
  while (!queue.empty()) {
    const auto [time, table, row] = queue.top();
    queue.pop();
    const bool selected =
        filter.HasThread(table->threads[row]) && filter.HasStack(table->stacks[row]);
    if (selected && !visit(*table, row)) return;
    offer(*table, row + 1);
  }
}

}  // namespace cairn
