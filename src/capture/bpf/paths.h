// Adds the path of an open file to an event's payload.
#pragma once

#include "capture/bpf/slot.h"

enum { MAX_NAME_BYTES = 256, MAX_PATH_STEPS = 64 };

// The slot's cursor is a dentry, and `found` is its mount. Both move one step towards the root.
static long add_name(__u32 step, struct slot_context* context) {
  struct slot* slot = context->slot;
  struct dentry* dentry = (void*)slot->cursor;
  struct mount* mount = (void*)slot->found;
  if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
    slot->cursor = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
    slot->found = (__u64)BPF_CORE_READ(mount, mnt_parent);
    return slot->found == (__u64)mount;
  }
  slot->cursor = (__u64)BPF_CORE_READ(dentry, d_parent);
  if (slot->cursor == (__u64)dentry) return 1;  // A pipe or a socket is in no folder.
  const __u64 used = bounded(slot->payload_bytes, CAIRN_MAX_PAYLOAD_BYTES);
  const long bytes = bpf_probe_read_kernel_str(&slot->payload[used], MAX_NAME_BYTES,
                                               BPF_CORE_READ(dentry, d_name.name));
  if (bytes <= 0) return 1;
  slot->payload_bytes += bytes;
  return slot->payload_bytes >= CAIRN_MAX_PAYLOAD_BYTES;
}

static __noinline int add_path_of_descriptor(struct slot* slot, __u32 descriptor) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct fdtable* table = BPF_CORE_READ(task, files, fdt);
  if (descriptor >= BPF_CORE_READ(table, max_fds)) return 0;
  struct file* file = 0;
  bpf_probe_read_kernel(&file, sizeof(void*), BPF_CORE_READ(table, fd) + descriptor);
  if (!file) return 0;
  slot->cursor = (__u64)BPF_CORE_READ(file, f_path.dentry);
  slot->found = (__u64)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);
  struct slot_context context = {slot};
  bpf_loop(MAX_PATH_STEPS, add_name, &context, 0);
  return 0;
}
