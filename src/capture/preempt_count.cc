#include "capture/preempt_count.h"

#include <bpf/btf.h>

#include <map>
#include <memory>
#include <span>
#include <string>

namespace cairn {

namespace {

std::map<std::string, int64_t> PerCpuOffsets() {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__load_vmlinux_btf(), &btf__free);
  const int id = types ? btf__find_by_name_kind(types.get(), ".data..percpu", BTF_KIND_DATASEC) : 0;
  if (id <= 0) return {};
  const btf_type* section = btf__type_by_id(types.get(), id);
  std::map<std::string, int64_t> offsets;
  for (const btf_var_secinfo& entry : std::span(btf_var_secinfos(section), btf_vlen(section))) {
    const btf_type* variable = btf__type_by_id(types.get(), entry.type);
    offsets[btf__name_by_offset(types.get(), variable->name_off)] = entry.offset;
  }
  return offsets;
}

}  // namespace

cairn_preempt_count DescribePreemptCount() {
  std::map<std::string, int64_t> offsets = PerCpuOffsets();
  // From Linux 6.2 to 6.14, the count follows the pointer to the current task in this structure.
  if (offsets.contains("pcpu_hot"))
    offsets["__preempt_count"] = offsets["pcpu_hot"] + int64_t{sizeof(void*)};
  const bool is_per_cpu = offsets.contains("__preempt_count") && offsets.contains("runqueues");
  // Bits 16 to 23 count interrupts, except in kernels that use them for how often interrupts have
  // been disabled. Those count interrupts from bit 24, which is never set in the others.
  const bool counts_disabling = offsets.contains("local_interrupt_disable_state");
  return {.from_run_queue = is_per_cpu ? offsets["__preempt_count"] - offsets["runqueues"] : 0,
          .hardirq_mask = counts_disabling ? 0x7f000000U : 0x7fff0000U};
}

}  // namespace cairn
