#include "runtimes/hotspot/layout.h"

#include "base/error.h"

namespace cairn::hotspot {
namespace {

// The address of one of the counters that jstat shows, or zero.
uint64_t FindCounter(std::string_view wanted, const VmStructs& structs, const Remote& remote) {
  const uint64_t counters = remote.Read(structs["PerfMemory::_prologue"]);
  if (counters == 0) return 0;
  const std::string whole_name = std::string(wanted) + '\0';
  const std::vector<uint8_t> all =
      remote.Copy(counters, remote.Read<uint32_t>(counters + structs["PerfDataPrologue::used"]));
  const auto number_at = [&](uint64_t start, std::string_view field) {
    return FieldAt<uint32_t>(all, start + structs[field]);
  };
  for (uint64_t entry = number_at(0, "PerfDataPrologue::entry_offset"); entry < all.size();
       entry += std::max(number_at(entry, "PerfDataEntry::entry_length"), 1U)) {
    const uint64_t name = entry + number_at(entry, "PerfDataEntry::name_offset");
    if (name < all.size() && AsText(all).substr(name).starts_with(whole_name))
      return counters + entry + number_at(entry, "PerfDataEntry::data_offset");
  }
  return 0;
}

bool IsFlagOn(std::string_view name, const VmStructs& structs, const Remote& remote) {
  constexpr uint64_t kMostFlags = 10'000;
  const uint64_t flags = remote.Read(structs["JVMFlag::flags"]);
  // The last entry is empty.
  const uint64_t count = std::min(remote.Read(structs["JVMFlag::numFlags"]) - 1, kMostFlags);
  for (uint64_t index = 0; index < count; ++index) {
    const uint64_t flag = flags + index * structs["JVMFlag"];
    if (remote.Text(remote.Read(flag + structs["JVMFlag::_name"])) == name)
      return remote.Read<uint8_t>(remote.Read(flag + structs["JVMFlag::_addr"])) != 0;
  }
  return false;
}

// Without its counters, the count of collections will do: a class is unloaded only by one that
// began after its last frame had gone.
uint64_t FindUnloadings(const VmStructs& structs, const Remote& remote) {
  if (const uint64_t count = FindCounter("java.cls.unloadedClasses", structs, remote)) return count;
  if (IsFlagOn("UseShenandoahGC", structs, remote))
    Fail("under Shenandoah with -XX:-UsePerfData, nothing shows when classes are unloaded");
  const uint64_t heap = remote.Read(structs["Universe::_collectedHeap"]);
  return heap != 0 ? heap + structs["CollectedHeap::_total_collections"] : 0;
}

cairn_hotspot_layout LayoutOf(const VmStructs& structs) {
  const auto of = [&](auto... names) { return static_cast<uint16_t>(structs.FirstOf({names...})); };
  const auto inside = [&](const char* outer, const char* inner) {
    return static_cast<uint16_t>(structs[outer] + structs[inner]);
  };
  return {.array_length = of("GrowableArrayBase::_len"),
          .array_items = of("GrowableArray<int>::_data"),
          .heap_start = inside("CodeHeap::_memory", "VirtualSpace::_low_boundary"),
          .heap_end = inside("CodeHeap::_memory", "VirtualSpace::_high_boundary"),
          .heap_map = inside("CodeHeap::_segmap", "VirtualSpace::_low_boundary"),
          .heap_segment_bits = of("CodeHeap::_log2_segment_size"),
          .queue_start = of("StubQueue::_stub_buffer"),
          .block_bytes = of("HeapBlock"),
          .block_is_used = inside("HeapBlock::_header", "HeapBlock::Header::_used"),
          .blob_name = of("CodeBlob::_name"),
          .blob_bytes = of("CodeBlob::_size"),
          .blob_header_bytes = of("CodeBlob::_header_size"),
          .blob_frame_words = of("CodeBlob::_frame_size"),
          .blob_frame_ready = of("CodeBlob::_frame_complete_offset"),
          .blob_code = of("CodeBlob::_code_offset", "CodeBlob::_code_begin"),
          .nmethod_bytes = of("nmethod"),
          .nmethod_id = of("nmethod::_compile_id"),
          .nmethod_tier = of("nmethod::_comp_level"),
          .nmethod_entry = of("nmethod::_verified_entry_offset", "nmethod::_verified_entry_point"),
          .nmethod_original_pc = of("nmethod::_orig_pc_offset"),
          .nmethod_deoptimisers = {of("nmethod::_deopt_handler_offset",
                                      "CompiledMethod::_deopt_handler_begin"),
                                   of("nmethod::_deopt_mh_handler_offset",
                                      "CompiledMethod::_deopt_mh_handler_begin")},
          .has_short_places = structs.Has("CodeBlob::_code_offset")};
}

}  // namespace

uint32_t KnownVersionOf(const VmStructs& structs, const Remote& remote) {
  const auto version = remote.Read<uint32_t>(structs["Abstract_VM_Version::_vm_major_version"]);
  if (version != 17 && version != 21 && version != 25)
    Fail("it is version {}, and Cairn reads 17, 21 and 25", version);
  return version;
}

std::optional<cairn_hotspot_process> DescribeForReader(const VmStructs& structs,
                                                       const Remote& remote) {
  const uint64_t unloadings = FindUnloadings(structs, remote);
  if (unloadings == 0) return std::nullopt;
  // From version 23, the second is set even with no agent.
  const uint64_t redefinitions = structs.Has(kRedefinitions) ? structs[kRedefinitions] : 0;
  const uint64_t has_agent = structs["JvmtiExport::_can_hotswap_or_post_breakpoint"];
  const uint64_t pauses = FindCounter("sun.rt.safepoints", structs, remote);
  if (pauses == 0 && redefinitions == 0 && remote.Read<uint8_t>(has_agent) != 0)
    Fail(
        "it was stripped, so with -XX:-UsePerfData nothing shows whether a class is redefined; "
        "use -XX:+PerfDisableSharedMem instead");
  return cairn_hotspot_process{
      .heaps = structs["CodeCache::_heaps"],
      .interpreter = structs["AbstractInterpreter::_code"],
      .call_stub_return = structs["StubRoutines::_call_stub_return_address"],
      .unloadings = unloadings,
      .redefinitions = redefinitions,
      .has_agent = has_agent,
      .pauses = pauses,
      .pointer_base =
          structs.FirstOf({"CompressedOops::_base", "CompressedOops::_narrow_oop._base"}),
      .pointer_shift =
          structs.FirstOf({"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift"}),
      .layout = LayoutOf(structs)};
}

}  // namespace cairn::hotspot
