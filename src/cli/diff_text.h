#pragma once

#include "analysis/stacks/difference.h"
#include "cli/output.h"

namespace cairn {

// Each lists at most `limit` functions, and as many stacks.
void PrintDifference(const Difference& difference, const Weight& weight, size_t limit, Output& out);
// `document` has the fields that come first.
void PrintDifferenceAsJson(const Difference& difference, const Weight& weight, size_t limit,
                           Json document, Output& out);

// "beyond noise", "within noise" or "cannot be matched".
std::string_view VerdictOn(const Change& change);
// Such as "+120 ±45".
std::string ChangeText(const Change& change, const Weight& weight);

}  // namespace cairn
