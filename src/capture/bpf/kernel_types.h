// The few kernel fields that the programs read. The loader finds their real offsets.
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct xol_area {
  unsigned long vaddr;
};

struct uprobes_state {
  struct xol_area* xol_area;
};

struct return_instance {
  unsigned long stack;
  unsigned long orig_ret_vaddr;
  struct return_instance* next;
};

struct uprobe_task {
  struct uprobe* active_uprobe;
  unsigned long vaddr;
  unsigned long xol_vaddr;
  struct return_instance* return_instances;
};

struct mm_struct {
  struct uprobes_state uprobes_state;
  unsigned long start_stack;
  unsigned long arg_start, arg_end;
};

struct vm_area_struct {
  unsigned long vm_start, vm_end;
  struct mm_struct* vm_mm;
};

typedef struct {
  unsigned long pte;
} pte_t;

typedef struct {
  unsigned long pmd;
} pmd_t;

struct vm_fault {
  struct vm_area_struct* vma;
  unsigned long address;
  pmd_t* pmd;
  pte_t orig_pte;
  pte_t* pte;
};

struct list_head {
  struct list_head* next;
};

struct kernfs_node {
  const char* name;
};

struct cgroup_root {
  int hierarchy_id;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_root* root;
};

struct css_set {
  struct list_head cgrp_links;
};

struct cgrp_cset_link {
  struct cgroup* cgrp;
  struct list_head cgrp_link;
};

struct qstr {
  const unsigned char* name;
};

struct dentry {
  struct dentry* d_parent;
  struct qstr d_name;
};

struct vfsmount {
  struct dentry* mnt_root;
};

struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
};

struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};

struct file {
  struct path f_path;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct signal_struct {
  int nr_threads;
  unsigned int flags;
};

struct sigaction {
  void (*sa_handler)(int);
};

struct k_sigaction {
  struct sigaction sa;
};

struct sighand_struct {
  struct k_sigaction action[1];
};

struct thread_struct {
  unsigned long fsbase, gsbase;  // On x86-64.
  struct {
    unsigned long tp_value;
  } uw;  // On aarch64.
};

struct thread_info {
  __u64 preempt_count;  // On aarch64.
};

struct rq {
  int cpu;
};

struct cfs_rq {
  struct rq* rq;
};

struct sched_entity {
  struct cfs_rq* cfs_rq;
};

struct task_struct {
  struct thread_info thread_info;
  struct sched_entity se;
  int softirq_disable_cnt;
  unsigned int flags;
  int pid;
  int tgid;
  struct mm_struct* mm;
  struct files_struct* files;
  struct signal_struct* signal;
  struct sighand_struct* sighand;
  int pdeath_signal;
  struct task_struct* group_leader;
  struct task_struct* real_parent;
  struct pid* thread_pid;
  struct completion* vfork_done;
  struct css_set* cgroups;
  unsigned long sas_ss_sp;
  unsigned long sas_ss_size;
  struct uprobe_task* utask;
  struct thread_struct thread;
};

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

#pragma clang attribute pop

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define TASK_DEAD 0x80
