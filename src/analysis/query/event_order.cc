#include "analysis/query/event_order.h"

#include <deque>
#include <queue>

namespace cairn {

void ForEachEventInOrder(
    const View& view, bool every_kind,
    absl::FunctionRef<bool(const EventKind&, const EventBlock&, size_t)> visit) {
  struct Reader {
    Reader(const EventSet& events, ScanRequest request)
        : kind(events.kind), scan(events, std::move(request)) {}

    const EventKind& kind;
    OrderedScan scan;
    EventBlock block;
    size_t row = 0;
  };
  std::deque<Reader> readers;
  using Next = std::pair<Nanoseconds, size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  const auto offer = [&](size_t index) {
    Reader& reader = readers[index];
    if (reader.row == reader.block.size()) {
      reader.row = 0;
      if (!reader.scan.Next(reader.block)) return;
    }
    queue.emplace(reader.block.times[reader.row], index);
  };
  for (const EventSet& events : view.profile().events) {
    if (!every_kind && &events != &view.events()) continue;
    readers.emplace_back(events, view.filter().Request(Columns::All()));
    offer(readers.size() - 1);
  }
  while (!queue.empty()) {
    const size_t index = queue.top().second;
    queue.pop();
    Reader& reader = readers[index];
    if (!visit(reader.kind, reader.block, reader.row++)) return;
    offer(index);
  }
}

}  // namespace cairn
