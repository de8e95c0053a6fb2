#pragma once

#include <vector>

#include "profile/builder.h"

namespace cairn {

// New IDs by old ones, given out as they are asked for.
class Renumbering {
 public:
  explicit Renumbering(size_t count) : ids_(count, kNotYet) {}

  bool Has(uint32_t old) const { return ids_[old] != kNotYet; }
  uint32_t Of(uint32_t old, auto make) { return Has(old) ? ids_[old] : ids_[old] = make(); }

 private:
  static constexpr uint32_t kNotYet = UINT32_MAX;

  std::vector<uint32_t> ids_;
};

// Copies texts and stacks from one profile into a builder, each when it is first asked for, with
// all that it refers to. Each method takes an ID of the profile, and returns the builder's.
class ProfileCopier {
 public:
  ProfileCopier(const Profile& from, ProfileBuilder& to) : from_(from), to_(to) {}

  StringId StringOf(StringId id);
  ModuleId ModuleOf(ModuleId id);
  FrameId FrameOf(FrameId id);
  StackId StackOf(StackId id);

 private:
  const Profile& from_;
  ProfileBuilder& to_;
  Renumbering strings_{from_.strings.size()};
  Renumbering modules_{from_.modules.size()};
  Renumbering functions_{from_.functions.size()};
  Renumbering frames_{from_.frames.size()};
  Renumbering stacks_{from_.stacks.size()};
  std::vector<StackId> missing_;
};

}  // namespace cairn
