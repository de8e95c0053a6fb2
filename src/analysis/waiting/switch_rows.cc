#include "analysis/waiting/switch_rows.h"

#include <algorithm>

#include "base/error.h"
#include "profile/waits.h"

namespace cairn {
namespace {

const EventSet& SwitchesOf(const Profile& profile) {
  if (const EventSet* events = profile.FindEvents(waits::kEvent)) return *events;
  Fail("the recording has no context switches; record with --stackwalk CSwitch+ReadyThread");
}

}  // namespace

SwitchRows::SwitchRows(const Profile& profile)
    : profile_(profile),
      events_(SwitchesOf(profile)),
      blocked_(Need(waits::kWaitField, FieldType::kDuration)),
      ready_(Need(waits::kReadyField, FieldType::kDuration)),
      state_(Need(waits::kStateField, FieldType::kText)),
      open_(Need(kOpenField, FieldType::kNumber)),
      waker_kind_(Need(waits::kWakerKindField, FieldType::kText)),
      waker_(Need(waits::kWakerField, FieldType::kThread)),
      waker_stack_(Need(waits::kWakerStackField, FieldType::kStack)),
      ran_(events_.kind.FindField(kCpuField, FieldType::kDuration)),
      lock_(events_.kind.FindField(waits::kLockField, FieldType::kText)),
      lock_address_(events_.kind.FindField(waits::kLockAddressField, FieldType::kAddress)),
      holder_(events_.kind.FindField(waits::kHolderField, FieldType::kThread)) {}

size_t SwitchRows::Need(std::string_view name, FieldType type) const {
  if (const std::optional<size_t> field = events_.kind.FindField(name, type)) return *field;
  Fail(
      "the recording's {0} events lack the field '{1}', as they do after an export; try `cairn "
      "tree --event {0}`",
      events_.kind.name, name);
}

void SwitchRows::ForEach(ScanRequest request,
                         absl::FunctionRef<void(const SwitchRow&)> visit) const {
  request.columns = Columns::All();
  request.lengths = {blocked_, ready_};
  OrderedScan(events_, std::move(request)).ForEachRow([&](const EventBlock& block, size_t row) {
    const auto value = [&](std::optional<size_t> field, int64_t otherwise = 0) {
      return field ? block.values[*field][row] : otherwise;
    };
    const auto length = [&](std::optional<size_t> field) -> Nanoseconds {
      return std::clamp<int64_t>(value(field), 0, INT64_MAX / 4);
    };
    const auto thread = [&](std::optional<size_t> field) {
      return value(field, -1) < 0 ? std::nullopt : std::optional<ThreadId>(value(field));
    };
    const Nanoseconds left = block.times[row];
    visit({.thread = block.threads[row],
           .stack = block.stacks[row],
           .ran_from = left - std::min(left, length(ran_)),
           .left = left,
           .woken = left + length(blocked_),
           .resumed = left + length(blocked_) + length(ready_),
           .state = profile_.strings[value(state_)],
           .is_open = value(open_) != 0,
           .waker_kind = profile_.strings[value(waker_kind_)],
           .waker = thread(waker_),
           .waker_stack = static_cast<StackId>(value(waker_stack_)),
           .lock = profile_.strings[value(lock_)],
           .lock_address = static_cast<uint64_t>(value(lock_address_)),
           .holder = thread(holder_)});
  });
}

}  // namespace cairn
