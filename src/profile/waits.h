#pragma once

#include <string_view>

// The event that joins a thread's switch out, its wake and its switch back in. Its time and stack
// are those of the switch out, and its kCpuField is how long the thread had run until then.
namespace cairn::waits {

inline constexpr std::string_view kEvent = "CSwitch";
// Samples of blocks. Each has the time at which one ended, and in kWaitField the blocked time that
// it stands for, which may be longer than its own.
inline constexpr std::string_view kSampledEvent = "OffCpu";

inline constexpr std::string_view kWaitField = "wait";    // Blocked, until the wake.
inline constexpr std::string_view kReadyField = "ready";  // Able to run, but without a CPU.
inline constexpr std::string_view kStateField = "state";
inline constexpr std::string_view kWakerKindField = "waker_kind";  // Empty if not known.
inline constexpr std::string_view kWakerField = "waker";
inline constexpr std::string_view kWakerStackField = "waker_stack";
// These three come last, and only the kernel capture fills them. The lock is a futex's
// variable or a file's path. Its holder is known for some kinds, as the wait begins.
inline constexpr std::string_view kLockField = "lock";
inline constexpr std::string_view kLockAddressField = "lock_address";
inline constexpr std::string_view kHolderField = "holder";

// A kind of waker. Python's waits for its GIL time out every few milliseconds, so the timer that
// ends one says nothing, and the thread that held the GIL stands in its place.
inline constexpr std::string_view kGilHolder = "gil_holder";

// The states. Rows with the last two are no waits; they only carry a thread's last CPU time.
inline constexpr std::string_view kBlocked = "blocked";
inline constexpr std::string_view kPreempted = "preempted";
inline constexpr std::string_view kExited = "exited";
inline constexpr std::string_view kRunning = "running";

}  // namespace cairn::waits
