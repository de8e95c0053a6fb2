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

struct mm_struct {
  unsigned long start_stack;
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

struct signal_struct;

struct thread_struct {
  unsigned long fsbase, gsbase;  // On x86-64.
  struct {
    unsigned long tp_value;
  } uw;  // On aarch64.
};

struct task_struct {
  unsigned int flags;
  int pid;
  int tgid;
  struct mm_struct* mm;
  struct files_struct* files;
  struct signal_struct* signal;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  unsigned long sas_ss_sp;
  unsigned long sas_ss_size;
  struct thread_struct thread;
};

#pragma clang attribute pop

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define PROT_EXEC 4
#define TASK_DEAD 0x80
