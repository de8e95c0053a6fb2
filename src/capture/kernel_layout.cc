#include "capture/kernel_layout.h"

#include <absl/container/flat_hash_map.h>
#include <bpf/btf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "machine/cache/fact_cache.h"
#include "symbols/kernel_namer.h"

namespace cairn {
namespace {

using OwnedTypes = std::unique_ptr<btf, decltype(&btf__free)>;

// Unsigned integers of these sizes follow the programs' own types.
constexpr std::array<uint64_t, 4> kIntegerSizes = {1, 2, 4, 8};

struct FoundMember {
  uint32_t bit_offset = 0;
  uint32_t bit_size = 0;  // Zero unless it is a bit field.
  uint32_t type = 0;
};

std::span<const btf_member> MembersOf(const btf_type* type) {
  return {btf_members(type), btf_vlen(type)};
}

const btf_type* ResolvedType(const btf& types, uint32_t id) {
  return btf__type_by_id(&types, std::max(btf__resolve_type(&types, id), 0));
}

// It looks inside anonymous structures and unions too.
std::optional<FoundMember> FindMember(const btf& types, const btf_type* in, std::string_view name) {
  for (uint32_t index = 0; btf_is_composite(in) && index < btf_vlen(in); ++index) {
    const btf_member& member = MembersOf(in)[index];
    const uint32_t offset = btf_member_bit_offset(in, index);
    if (btf__name_by_offset(&types, member.name_off) == name)
      return FoundMember{offset, btf_member_bitfield_size(in, index), member.type};
    if (member.name_off != 0) continue;
    if (auto inner = FindMember(types, ResolvedType(types, member.type), name)) {
      inner->bit_offset += offset;
      return inner;
    }
  }
  return std::nullopt;
}

// By name, the kernel's structures that the programs have too.
using Namesakes = absl::flat_hash_map<std::string_view, std::vector<const btf_type*>>;

Namesakes FindNamesakes(const btf& own, const btf& kernel) {
  Namesakes found;
  for (const btf* types : {&own, &kernel}) {
    for (uint32_t id = 1; id < btf__type_cnt(types); ++id) {
      const btf_type* type = btf__type_by_id(types, id);
      if (!btf_is_struct(type) || type->name_off == 0) continue;
      const std::string_view name = btf__name_by_offset(types, type->name_off);
      if (types == &own) {
        found[name];
      } else if (const auto entry = found.find(name); entry != found.end()) {
        entry->second.push_back(type);
      }
    }
  }
  return found;
}

// Returns false if the kernel's differs in more than where its members are, and how wide.
bool AddLaidOut(const btf& own, const btf_type* type, const btf& kernel, const btf_type* real,
                btf* layout) {
  if (btf__add_struct(layout, btf__name_by_offset(&own, type->name_off), real->size) < 0)
    return false;
  for (const btf_member& member : MembersOf(type)) {
    const char* name = btf__name_by_offset(&own, member.name_off);
    const std::optional<FoundMember> found = FindMember(kernel, real, name);
    if (!found) continue;
    const auto size = static_cast<uint64_t>(btf__resolve_size(&kernel, found->type));
    const btf_type* declared = ResolvedType(own, member.type);
    const bool is_resized = btf_is_int(declared) && declared->size != size;
    const uint32_t id = is_resized ? btf__type_cnt(&own) + std::countr_zero(size) : member.type;
    if (found->bit_size != 0 || (is_resized && !std::ranges::count(kIntegerSizes, size)) ||
        btf__add_field(layout, name, static_cast<int>(id), found->bit_offset, 0) != 0) {
      return false;
    }
  }
  return true;
}

// Every type keeps its number. One that has no name stays as it is, so such a structure of
// kernel_types.h may declare only its first member.
bool LayOut(const btf& own, const btf& kernel, btf* layout) {
  const Namesakes namesakes = FindNamesakes(own, kernel);
  for (uint32_t id = 1; id < btf__type_cnt(&own); ++id) {
    const btf_type* type = btf__type_by_id(&own, id);
    if (!btf_is_struct(type) || type->name_off == 0) {
      if (btf__add_type(layout, &own, type) < 0) return false;
      continue;
    }
    const auto& real = namesakes.at(btf__name_by_offset(&own, type->name_off));
    const bool is_added = real.empty()
                              ? btf__add_struct(layout, nullptr, 0) >= 0
                              : real.size() == 1 && AddLaidOut(own, type, kernel, real[0], layout);
    if (!is_added) return false;
  }
  return std::ranges::all_of(
      kIntegerSizes, [&](uint64_t size) { return btf__add_int(layout, "unsigned", size, 0) >= 0; });
}

}  // namespace

bool WriteKernelLayout(const btf& programs, const FileDescriptor& file) {
  const std::string boot = BootId();
  FactCache* cache = boot.empty() ? nullptr : SharedFactCache();
  const std::string key = "kernel layout " + boot;
  if (const auto kept = cache != nullptr ? cache->Read(key) : std::nullopt) {
    WriteAll(file, AsBytes(*kept));
    return true;
  }
  const OwnedTypes kernel(btf__load_vmlinux_btf(), &btf__free);
  const OwnedTypes layout(btf__new_empty(), &btf__free);
  if (!kernel || !layout) return false;
  const btf* chosen = LayOut(programs, *kernel, layout.get()) ? layout.get() : kernel.get();
  uint32_t size = 0;
  const auto* bytes = static_cast<const uint8_t*>(btf__raw_data(chosen, &size));
  if (bytes == nullptr) return false;
  WriteAll(file, {bytes, size});
  if (cache != nullptr && chosen == layout.get()) cache->Write(key, {bytes, size});
  return true;
}

}  // namespace cairn
