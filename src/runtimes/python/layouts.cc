#include "runtimes/python/layouts.h"

#include <array>

#include "base/error.h"

namespace cairn::python {
namespace {

constexpr std::string_view kCookie = "xdebugpy";

// The tests check each of these offsets against the headers of its version.
cairn_python_layout LayoutBefore311(uint16_t minor) {
  const auto by_minor = [&](std::array<uint16_t, 3> offsets) { return offsets.at(minor - 8); };
  return {.minor = minor,
          .head = 16,
          .runtime_interpreters = 32,
          .runtime_gil = by_minor({1152, 352, 352}),
          .interpreter_id = by_minor({16, 24, 24}),
          .interpreter_threads = 8,
          .interpreter_modules = by_minor({56, 856, 856}),
          .gil_holder = 8,
          .gil_locked = 16,
          .thread_next = 8,
          .thread_id = 176,
          .thread_frame = 24,
          .frame_previous = 24,
          .frame_code = 32,
          .frame_position = by_minor({104, 104, 96}),
          .frame_locals = by_minor({360, 360, 352}),
          .frame_generator = by_minor({96, 96, 88}),
          .code_name = 112,
          .code_file = 104,
          .code_lines = 120,
          .code_first_line = 40,
          .code_flags = 36,
          .code_arguments = 16,
          .text_kind_shift = 2,
          .text_ascii = 48,
          .text_other = 72};
}

cairn_python_layout LayoutBefore313(uint16_t minor) {
  const auto by_minor = [&](std::array<uint16_t, 2> offsets) { return offsets.at(minor - 11); };
  return {.minor = minor,
          .head = 16,
          .runtime_interpreters = 40,
          .runtime_gil = by_minor({360, 0}),
          .interpreter_id = by_minor({48, 8}),
          .interpreter_threads = by_minor({16, 72}),
          .interpreter_modules = by_minor({888, 944}),
          .interpreter_gil = by_minor({0, 384}),
          .gil_holder = 8,
          .gil_locked = 16,
          .thread_next = 8,
          .thread_id = by_minor({152, 136}),
          .thread_frame = 56,
          .loop_outer = by_minor({16, 8}),
          .thread_frames_top = by_minor({304, 240}),
          .frame_previous = by_minor({48, 8}),
          .frame_code = by_minor({32, 0}),
          .frame_position = 56,
          .frame_locals = 72,
          .frame_owner = by_minor({69, 70}),
          .generator_frame = by_minor({80, 72}),
          .code_name = 128,
          .code_file = 112,
          .code_lines = 136,
          .code_first_line = by_minor({72, 68}),
          .code_flags = 48,
          .code_arguments = by_minor({56, 52}),
          .code_instructions = by_minor({184, 192}),
          .code_first_shown = by_minor({168, 176}),
          .text_kind_shift = 2,
          .text_ascii = by_minor({48, 40}),
          .text_other = by_minor({72, 56}),
          .type_keys = by_minor({872, 880}),
          .managed_dict = 24};
}

// A list of offsets, each in a word.
class PublishedOffsets {
 public:
  explicit PublishedOffsets(Bytes bytes) : in_(bytes, "its table of offsets") {}

  // Skips so many first.
  uint16_t After(size_t skipped) {
    in_.Take(skipped * sizeof(uint64_t));
    const auto offset = in_.Read<uint64_t>();
    if (offset > UINT16_MAX) in_.Reject("an offset is too large");
    return offset;
  }
  uint16_t Next() { return After(0); }

 private:
  ByteReader in_;
};

// Each minor version has added offsets in the middle of the list.
cairn_python_layout PublishedLayout(uint16_t minor, Bytes runtime) {
  const auto from = [&](int first_minor, size_t count) { return minor >= first_minor ? count : 0; };
  PublishedOffsets in(runtime);
  cairn_python_layout layout{.minor = minor};
  const bool is_free_threaded = in.After(2) != 0;
  layout.runtime_interpreters = in.After(2);
  layout.interpreter_id = in.After(1);
  layout.interpreter_next = in.Next();
  layout.interpreter_threads = in.Next();
  layout.interpreter_modules = in.After(1 + from(14, 1));
  layout.interpreter_gil = in.After(2);
  const uint16_t gil = in.Next();
  layout.gil_locked = in.After(1) - gil;
  layout.gil_holder = in.Next() - gil;
  layout.thread_previous = in.After(from(14, 2) + 1);
  layout.thread_next = in.Next();
  layout.thread_frame = in.After(1);
  layout.thread_id = in.After(from(15, 3));
  layout.frame_previous = in.After(3 + from(15, 5) + 1);
  layout.frame_code = in.Next();
  layout.frame_position = in.Next();
  layout.frame_locals = in.Next();
  layout.frame_owner = in.Next();
  if (minor >= 14) layout.frame_copy = in.After(1);
  layout.code_file = in.After(1);
  layout.code_name = in.After(1);
  layout.code_lines = in.Next();
  layout.code_first_line = in.Next();
  layout.code_arguments = in.Next();
  layout.code_instructions = in.After(2);
  if (minor >= 14) layout.code_copies = in.Next();
  layout.head = in.Next();
  const uint16_t type_bytes = in.After(1);
  const uint16_t text_state = in.After(3 + from(15, 4) + 17 + from(14, 4) + 1);
  const uint16_t text_length = in.Next();
  layout.text_ascii = in.Next();
  if (text_length != layout.head || text_state != layout.head + 16)
    Fail("its table of offsets has an unknown form");

  // The rest is not published, but lies at fixed distances from what is.
  layout.generator_frame = layout.head + 56;
  layout.code_flags = layout.code_arguments - 4;
  layout.code_first_shown =
      (layout.code_copies != 0 ? layout.code_copies : layout.code_instructions) - 16;
  layout.text_kind_shift = is_free_threaded && minor >= 14 ? 8 : 2;
  layout.text_other = layout.text_ascii + 16;
  layout.type_keys = type_bytes + 464;
  layout.managed_dict = is_free_threaded ? 8 : 24;
  return layout;
}

}  // namespace

std::optional<uint32_t> PublishedVersion(Bytes runtime) {
  if (runtime.size() < 2 * sizeof(uint64_t) || !AsText(runtime).starts_with(kCookie))
    return std::nullopt;
  return ByteReader(runtime.subspan(kCookie.size()), "a version").Read<uint32_t>();
}

cairn_python_layout LayoutOf(uint32_t version, Bytes runtime) {
  constexpr uint32_t kReleaseCandidate = 0xc;
  const uint32_t major = version >> 24;
  const uint16_t minor = version >> 16 & 0xff;
  if (major != 3 || minor < kOldestMinor || minor > kNewestMinor) {
    Fail("it is version {}.{}, and Cairn knows 3.{} to 3.{}", major, minor, kOldestMinor,
         kNewestMinor);
  }
  if ((version >> 4 & 0xf) < kReleaseCandidate)
    Fail("it is an alpha or beta of 3.{}, whose structures may differ from the release's", minor);
  if (minor < 11) return LayoutBefore311(minor);
  return minor < 13 ? LayoutBefore313(minor) : PublishedLayout(minor, runtime);
}

std::optional<cairn_python_task_layout> ReadTaskLayout(Bytes section) {
  constexpr size_t kOffsetCount = 13;
  if (section.size() != kOffsetCount * sizeof(uint64_t)) return std::nullopt;
  try {
    PublishedOffsets in(section);
    cairn_python_task_layout layout{};
    layout.name = in.After(1);
    layout.awaited_by = in.Next();
    layout.is_task = in.Next();
    layout.is_awaited_by_set = in.Next();
    layout.coroutine = in.Next();
    layout.thread_task = in.After(5);
    return layout;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace cairn::python
