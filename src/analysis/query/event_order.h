#pragma once

#include <absl/functional/function_ref.h>

#include "analysis/query/view.h"

namespace cairn {

// Calls visit(kind, block, row) in time order until it returns false: for the view's events, or for
// those of every kind that pass its filter.
void ForEachEventInOrder(
    const View& view, bool every_kind,
    absl::FunctionRef<bool(const EventKind&, const EventBlock&, size_t)> visit);

}  // namespace cairn
