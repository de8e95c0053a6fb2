#pragma once

#include "base/json.h"
#include "formats/export.h"
#include "profile/profile.h"

namespace cairn::firefox {

inline double Milliseconds(double nanoseconds) { return nanoseconds / kMillisecond; }

// A field's key in a marker's data. Empty if markers leave the field out.
std::string MarkerKeyOf(const Field& field);

// `samples` is the one kind of event that does not become markers.
Json MetaOf(const Profile& profile, const ExportedSamples& samples);
Json LibraryOf(const ModuleIdentity& module);

}  // namespace cairn::firefox
