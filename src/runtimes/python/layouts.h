#pragma once

#include <optional>

#include "base/byte_reader.h"
#include "runtimes/reading/format.h"

namespace cairn::python {

inline constexpr int kOldestMinor = 8;
inline constexpr int kNewestMinor = 15;

// That of a final release, packed as PY_VERSION_HEX is.
constexpr uint32_t MakeVersion(uint8_t minor) { return 3 << 24 | minor << 16 | 0xf0; }

// For these two, `runtime` is _PyRuntime as its binary has it. From 3.13, it starts with its
// version and with offsets for debuggers.
std::optional<uint32_t> PublishedVersion(Bytes runtime);
// Throws an Error that says why, if the layout is not known.
cairn_python_layout LayoutOf(uint32_t version, Bytes runtime);

// From the section in which asyncio publishes its offsets. Absent if it has another form.
std::optional<cairn_python_task_layout> ReadTaskLayout(Bytes section);

}  // namespace cairn::python
