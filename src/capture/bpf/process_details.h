// Sends a process's parent, cgroups and command line at its fork or exec. By the time that the
// recorder could read them from /proc, a short process would be gone.
#pragma once

#include "capture/bpf/events.h"

enum { MAX_CGROUP_STEPS = 512, MAX_CGROUP_NAME_BYTES = 256 };

static __always_inline struct cairn_details* details_in(struct slot* slot) {
  return (void*)slot->words;
}

static __always_inline char* details_text_at(struct slot* slot, __u64 offset) {
  return (char*)(details_in(slot) + 1) + bounded(offset, CAIRN_MAX_CGROUP_BYTES);
}

// A task has a list of links, one to its cgroup in each hierarchy. The slot's `found` is a node of
// that list. Its cursor is a cgroup on the way to that hierarchy's root, or zero between two.
static long add_cgroup_name(__u32 step, struct slot_context* context) {
  struct slot* slot = context->slot;
  struct cairn_details* details = details_in(slot);
  if (!slot->cursor) {
    struct list_head* node = (void*)slot->found;
    slot->found = (__u64)BPF_CORE_READ(node, next);
    if (slot->found == slot->list_head) return 1;
    struct cgrp_cset_link* link =
        (void*)slot->found - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
    slot->cursor = (__u64)BPF_CORE_READ(link, cgrp);
  }
  struct cgroup* cgroup = (void*)slot->cursor;
  if (!cgroup || details->cgroup_bytes + MAX_CGROUP_NAME_BYTES > CAIRN_MAX_CGROUP_BYTES) return 1;
  char* text = details_text_at(slot, details->cgroup_bytes);
  slot->cursor = (__u64)BPF_CORE_READ(cgroup, self.parent, cgroup);
  if (!slot->cursor) {
    text[0] = CAIRN_END_OF_CGROUP;
    text[1] = BPF_CORE_READ(cgroup, root, hierarchy_id);
    details->cgroup_bytes += 2;
    return 0;
  }
  const long bytes =
      bpf_probe_read_kernel_str(text, MAX_CGROUP_NAME_BYTES, BPF_CORE_READ(cgroup, kn, name));
  if (bytes <= 0) return 1;
  details->cgroup_bytes += bytes;
  return 0;
}

// Zero if they are not wanted.
static __always_inline __u64 cgroups_of(struct task_struct* task) {
  if (!bpf_core_field_exists(task->cgroups) || !settings.cgroups) return 0;
  return (__u64)BPF_CORE_READ(task, cgroups);
}

static __noinline int add_cgroups(struct slot* slot, struct task_struct* task) {
  if (!cgroups_of(task)) return 0;
  slot->cursor = 0;
  slot->found = slot->list_head =
      cgroups_of(task) + bpf_core_field_offset(struct css_set, cgrp_links);
  struct slot_context context = {slot};
  bpf_loop(MAX_CGROUP_STEPS, add_cgroup_name, &context, 0);
  // With some hierarchies missing, the recorder could choose the wrong one.
  if (slot->found != slot->list_head) details_in(slot)->cgroup_bytes = 0;
  return 0;
}

// The kernel has just written the arguments, so their pages are present.
static __always_inline __u64 add_command_line(struct slot* slot, struct task_struct* task) {
  const __u64 start = BPF_CORE_READ(task, mm, arg_start);
  const __u64 bytes = bounded(BPF_CORE_READ(task, mm, arg_end) - start, CAIRN_COMMAND_LINE_BYTES);
  char* text = details_text_at(slot, details_in(slot)->cgroup_bytes);
  return bpf_probe_read_user(text, bytes, (void*)start) ? 0 : bytes;
}

// If there is no room for the record, the details stay unknown.
static __noinline int send_details(struct task_struct* task, struct process* process, int at_exec) {
  const __u32 cpu = bpf_get_smp_processor_id();
  struct slot* slot = claim_slot(cpu);
  if (!slot) return 0;
  slot->record = (struct cairn_record){.type = CAIRN_RECORD_DETAILS,
                                       .slot = slot->record.slot,
                                       .time = bpf_ktime_get_ns(),
                                       .pid = process->pid,
                                       .cpu = cpu};
  struct cairn_details* details = details_in(slot);
  details->parent = id_in_namespace(BPF_CORE_READ(task, real_parent, group_leader), process->level);
  details->at_exec = at_exec;
  details->cgroup_bytes = 0;
  // Walking the hierarchies would take longer than all the rest.
  const __u64 cgroups = cgroups_of(task);
  details->has_same_cgroups = cgroups && cgroups == process->cgroups;
  if (!details->has_same_cgroups) add_cgroups(slot, task);
  const __u64 command = at_exec && settings.command_lines ? add_command_line(slot, task) : 0;
  const __u64 text =
      bounded(details->cgroup_bytes + command, CAIRN_MAX_CGROUP_BYTES + CAIRN_COMMAND_LINE_BYTES);
  const long failed = send_to_cpu_ring(slot, sizeof slot->record + sizeof *details + text);
  // Until the start, the recorder sees no forks, and so could not tell whose cgroups are meant.
  const int is_known = enabled && !failed && (details->has_same_cgroups || details->cgroup_bytes);
  process->cgroups = is_known ? cgroups : 0;
  release_slot(slot);
  return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(__u64* arguments) {
  struct task_struct* child = (void*)arguments[1];
  struct task_struct* task = bpf_get_current_task_btf();
  struct process* process = follow_fork(task, child);
  if (!process) return 0;
  send_details(child, process, 0);
  // A parent that is older than the recording is described once, for its later children.
  struct process* parent = current_process();
  if (enabled && parent && !parent->cgroups && cgroups_of(task)) send_details(task, parent, 0);
  return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct process* process = follow_exec(task);
  if (!process) return 0;
  send_details(task, process, 1);
  hold_if_asked(process);
  return 0;
}
