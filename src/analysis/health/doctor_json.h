#pragma once

#include "analysis/health/doctor.h"
#include "base/json.h"

// The parts of a doctor's report as JSON, for the terminal and the viewer alike.
namespace cairn {

Json& SetTally(const StackTally& tally, Json& object);
Json ToJson(const Profile& profile, const ThreadHealth& health);
Json ToJson(const Diagnosis& found, const Weight& weight);

}  // namespace cairn
