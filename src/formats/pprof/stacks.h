#pragma once

#include "formats/input.h"
#include "formats/pprof/message.h"

namespace cairn::pprof {

// Interns the stacks of a message's samples.
class Stacks {
 public:
  Stacks(const Message& message, const SearchPaths& paths, ProfileBuilder& builder)
      : message_(message), paths_(paths), builder_(builder) {}

  // Throws an Error if it is too deep.
  StackId Intern(std::span<const uint64_t> locations);
  // Locations and functions that were referred to, but are not there.
  uint64_t missing() const { return missing_; }

 private:
  struct Place {
    std::vector<FrameId> frames;
    std::optional<StackEnd> end;  // If it is a marker such as [broken].
  };
  struct Mapped {
    Frame first;  // At the start of the mapping.
    uint64_t start = 0;
  };

  const Mapped& MappingOf(uint64_t id);
  Place Describe(uint64_t id);

  const Message& message_;
  const SearchPaths& paths_;
  ProfileBuilder& builder_;
  absl::flat_hash_map<uint64_t, Place> places_;
  absl::flat_hash_map<uint64_t, Mapped> mappings_;
  absl::flat_hash_map<std::pair<uint64_t, ModuleId>, FunctionId> functions_;
  uint64_t missing_ = 0;
  uint64_t pushed_ = 0;
};

}  // namespace cairn::pprof
