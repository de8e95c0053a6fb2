#pragma once

#include "profile/profile.h"

namespace cairn {

// Gives every kind of event a field "tag:KEY" for each key of the profile's Tag events. An event
// has the value that its thread had when it began. But a call or span in which the key was set just
// once has that value, since a handler often learns its request's ID only after it has begun.
void AddTagFields(Profile& profile);

}  // namespace cairn
