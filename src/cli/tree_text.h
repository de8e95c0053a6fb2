#pragma once

#include <absl/functional/function_ref.h>

#include "analysis/query/group_tree.h"
#include "cli/output.h"

namespace cairn {

// Prints the heaviest part of a tree in at most so many lines, and sums up the rest. With
// zero lines it takes up to 60, for calls of 0.5% or more. It indents
// only where the tree branches. Percentages are of `total`.
void PrintTree(GroupTree& tree, uint64_t total, size_t lines, Output& out,
               std::string_view heading = "Function");

// The nodes in depth-first order, each with its depth and its parent's index. The list is flat
// because JSON parsers refuse to nest as deeply as stacks do.
void ForEachNodeAsJson(GroupTree& tree, absl::FunctionRef<void(const Json&)> visit);

}  // namespace cairn
