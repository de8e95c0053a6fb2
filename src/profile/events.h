#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "profile/column.h"

namespace cairn {

using StringId = uint32_t;
using ThreadId = uint32_t;
using StackId = uint32_t;
using KindId = uint32_t;

inline constexpr uint32_t kNoCpu = UINT32_MAX;

// CPU samples have this name, whichever tool took them.
inline constexpr std::string_view kProfileEvent = "Profile";
// A sample stands for this much of its counter: nanoseconds of CPU time if the type is kDuration.
inline constexpr std::string_view kPeriodField = "period";
// In formats that hold totals, one row stands for this many events.
inline constexpr std::string_view kCountField = "count";
inline constexpr std::string_view kBytesField = "bytes";
// When an allocation's bytes were released, as a time in the recording; INT64_MAX for never.
inline constexpr std::string_view kReleasedField = "released";
// CPU time, where it is not the period.
inline constexpr std::string_view kCpuField = "cpu";

// The numbers are stored in recordings.
enum class FieldType : uint8_t {
  kNumber = 0,
  kAddress = 1,
  kText = 2,      // A StringId.
  kDuration = 3,  // Nanoseconds.
  kBytes = 4,
  kThread = 5,  // A ThreadId, or -1 for none.
  kStack = 6,   // A StackId.
};
inline constexpr FieldType kLastFieldType = FieldType::kStack;

struct Field {
  std::string name;
  FieldType type = FieldType::kNumber;

  bool operator==(const Field&) const = default;
};

struct EventKind {
  std::string name;
  std::vector<Field> fields;

  std::optional<size_t> FindField(std::string_view wanted) const;
};

struct Event {
  Nanoseconds time = 0;
  ThreadId thread = 0;
  StackId stack = 0;
  uint32_t cpu = kNoCpu;
  std::span<const int64_t> values;  // One for each field.
};

// All events of one kind.
struct EventTable {
  EventKind kind;
  Column<Nanoseconds> times;
  Column<ThreadId> threads;
  Column<StackId> stacks;
  Column<uint32_t> cpus;
  std::vector<Column<int64_t>> values;  // One for each field.

  explicit EventTable(EventKind of) : kind(std::move(of)), values(kind.fields.size()) {}

  size_t size() const { return times.size(); }
  // Null if the kind has no such field.
  const Column<int64_t>* FindValues(std::string_view field) const;
  // The first row at or after `time`.
  size_t LowerBound(Nanoseconds time) const;

  void Add(const Event& event);
  void Reserve(size_t rows);
  // Keeps these rows, in this order.
  void Reorder(const std::vector<uint32_t>& rows);
  void SortByTime();
};

}  // namespace cairn
