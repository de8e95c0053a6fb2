#pragma once

#include <absl/functional/function_ref.h>

#include "analysis/view.h"

namespace cairn {

// Calls visit(table, row) in time order until it returns false: for the view's events, or for those
// of every kind that pass its filter.
void ForEachEventInOrder(const View& view, bool every_kind,
                         absl::FunctionRef<bool(const EventTable&, size_t)> visit);

}  // namespace cairn
