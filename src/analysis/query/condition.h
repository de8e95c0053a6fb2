#pragma once

#include <span>
#include <string>

#include "profile/profile.h"

namespace cairn {

// A test of one field, as `--where` takes it: "duration > 10ms", "tag:user = bob", "path ~ \.log$".
struct Condition {
  // Throws a UsageError.
  static Condition Parse(const std::string& text);

  // A tag's key will do for its field.
  std::optional<size_t> FieldIn(const EventKind& kind) const;
  // Drops the rows that fail it, which is all of them if the kind lacks the field, or if the value
  // or the operator does not suit it. With `must_suit`, those two throw a UsageError instead.
  Rewrite FilterFor(const Profile& profile, const EventKind& kind, bool must_suit) const;

  std::string text;
  std::string field;
  std::string relation;
  std::string value;
};

// The events that a question with these conditions is about: `usual` if it has all of their fields
// or `is_chosen`, and else the first kind that has. Throws a UsageError if they lack one.
const EventSet& EventsWithFields(const Profile& profile, std::span<const Condition> conditions,
                                 const EventSet& usual, bool is_chosen);

// Drops the chosen events that fail a condition, and unless `only_chosen`, those of all other
// kinds.
void KeepEventsThatMeet(Profile& profile, std::span<const Condition> conditions,
                        const EventSet& chosen, bool only_chosen);

}  // namespace cairn
