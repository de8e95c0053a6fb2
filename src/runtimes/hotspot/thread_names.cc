#include "runtimes/hotspot/thread_names.h"

#include <utf8.h>

#include <bit>

#include "base/error.h"

namespace cairn::hotspot {
namespace {

// ZGC shifts a pointer, and says how far in the bits below.
uint64_t Uncoloured(uint64_t pointer) {
  return pointer >> 47 == 0 ? pointer : pointer >> (13 + std::countr_zero(pointer >> 12 | 8));
}

}  // namespace

std::optional<uint64_t> ThreadNames::FindThread(uint32_t tid) {
  const uint64_t list = remote_.Read(structs_["ThreadsSMRSupport::_java_thread_list"]);
  const uint64_t count = remote_.Read<uint32_t>(list + structs_["ThreadsList::_length"]);
  const std::vector<uint8_t> threads =
      remote_.Copy(remote_.Read(list + structs_["ThreadsList::_threads"]), count * sizeof list);
  const auto id_of = [&](uint64_t thread) {
    const uint64_t system =
        remote_.Read(thread + structs_.FirstOf({"JavaThread::_osthread", "Thread::_osthread"}));
    return ids_[thread] = remote_.Read<uint32_t>(system + structs_["OSThread::_thread_id"]);
  };
  if (ids_.size() > 2 * count) ids_.clear();
  // A new thread comes last, and often has the record of one that has ended.
  constexpr uint64_t kNewest = 16;
  for (uint64_t age = 0; age < count; ++age) {
    const uint64_t thread = FieldAt(threads, (count - 1 - age) * sizeof list);
    const auto known = ids_.find(thread);
    if ((age < kNewest || known == ids_.end() || known->second == tid) && id_of(thread) == tid)
      return thread;
  }
  ids_.clear();
  return std::nullopt;
}

std::vector<std::pair<uint32_t, uint64_t>> ThreadNames::ReferencesIn(uint64_t object,
                                                                     uint32_t bytes) const {
  constexpr uint32_t kLeastHeaderBytes = 8;
  const uint64_t base = remote_.Read(process_.pointer_base);
  const auto shift = remote_.Read<uint32_t>(process_.pointer_shift);
  std::vector<uint8_t> fields(bytes);
  remote_.CopySome(object, fields);
  std::vector<std::pair<uint32_t, uint64_t>> references;
  for (uint32_t at = kLeastHeaderBytes; at < bytes; at += sizeof(uint32_t)) {
    if (const uint64_t narrow = FieldAt<uint32_t>(fields, at); narrow > UINT8_MAX)
      references.emplace_back(at, base + (narrow << shift % 8));
    if (at % sizeof object == 0 && FieldAt(fields, at) > UINT32_MAX)
      references.emplace_back(at, Uncoloured(FieldAt(fields, at)));
  }
  return references;
}

// Where an array's length and bytes lie depends on the JVM's flags. They are Latin-1 or UTF-16.
std::optional<std::string> ThreadNames::TextOf(uint64_t array, std::string_view start) const {
  constexpr std::array<std::pair<uint32_t, uint32_t>, 4> kForms = {
      {{12, 16}, {8, 12}, {16, 20}, {16, 24}}};
  constexpr uint32_t kMostBytes = 1024;
  std::vector<uint8_t> bytes(kMostBytes + kForms.back().second);
  if (remote_.CopySome(array, bytes) == 0) return std::nullopt;
  for (const auto& [length_at, text_at] : kForms) {
    const uint32_t length = std::min(FieldAt<uint32_t>(bytes, length_at), kMostBytes);
    const Bytes text = Bytes(bytes).subspan(text_at, length);
    std::u16string wide(length / 2, 0);
    std::memcpy(wide.data(), text.data(), wide.size() * 2);
    for (const std::u16string& letters : {std::u16string(text.begin(), text.end()), wide}) {
      try {
        if (std::string name = utf8::utf16to8(letters); name.starts_with(start)) return name;
      } catch (const utf8::exception&) {
        continue;
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> ThreadNames::WholeNameOf(uint32_t tid, std::string_view start) try {
  constexpr uint32_t kThreadBytes = 192;
  constexpr uint32_t kStringBytes = 32;
  const std::optional<uint64_t> thread = FindThread(tid);
  if (!thread) return std::nullopt;
  const uint64_t object =
      Uncoloured(remote_.Read(remote_.Read(*thread + structs_["JavaThread::_threadObj"])));
  for (const auto& [offset, string] : ReferencesIn(object, kThreadBytes)) {
    if (name_offset_.value_or(offset) != offset) continue;
    for (const auto& [unused, array] : ReferencesIn(string, kStringBytes)) {
      if (std::optional<std::string> name = TextOf(array, start)) {
        name_offset_ = offset;
        return name;
      }
    }
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace cairn::hotspot
