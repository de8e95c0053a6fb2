#pragma once

#include <linux/perf_event.h>

#include <map>
#include <string>
#include <string_view>

#include "profile/builder.h"

namespace cairn::perf {

// The name that perf would give, for files that do not hold one.
std::string NameOf(const perf_event_attr& attributes);
// Without a PMU, terms or modifiers: "cycles" for "cpu_core/cycles/u".
std::string_view BareName(std::string_view event);
bool IsClock(std::string_view event);

// Names the kinds for perf's events. The first that measures CPU time is kProfileEvent, together
// with its like on other PMUs. Modifiers stay in a name only where they tell two events apart.
class KindNames {
 public:
  explicit KindNames(ProfileBuilder& builder) : builder_(builder) {}

  std::string Of(std::string_view event);

 private:
  ProfileBuilder& builder_;
  std::map<std::string, std::string> modifiers_;  // The first that each event came with.
  std::string cpu_event_;
};

}  // namespace cairn::perf
