#pragma once

#include <variant>

#include "capture/probe.h"
#include "capture/sites/site.h"

namespace cairn {

// A text has no ID yet, since its event may belong to a later segment.
using FieldValue = std::variant<int64_t, std::string>;

// One firing of the probe at a site.
struct SiteFiring : cairn_site_firing {
  explicit SiteFiring(const RawEvent& raw);

  // The arguments that are fields, in order.
  std::vector<FieldValue> Arguments(const Site& at) const;

  const RawEvent& event;
};

int64_t NumberOf(uint64_t bits, ValueType type);

}  // namespace cairn
