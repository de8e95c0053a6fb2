// Steps out of one frame of HotSpot's generated code on x86-64, by the JVM's own records, and notes
// what names it. It is freestanding C, so that BPF and the recorder run the same code.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/hotspot/code_heaps.h"

// The host defines this. It returns zero if the word cannot be read.
CAIRN_READER_INLINE __u64 cairn_hotspot_stack(struct cairn_hotspot_walk* walk, __u64 address);

// In words from the frame pointer of an interpreted frame.
enum cairn_hotspot_slot {
  CAIRN_HOTSPOT_RETURN_SLOT = 1,
  CAIRN_HOTSPOT_CALLERS_SP_SLOT = -1,  // From before the caller's frame was extended with locals.
  CAIRN_HOTSPOT_SP_AT_CALL_SLOT = -2,  // Zero unless the frame is calling a Java method.
  CAIRN_HOTSPOT_METHOD_SLOT = -3,
  CAIRN_HOTSPOT_BYTECODE_SLOT = -8,
  CAIRN_HOTSPOT_FIXED_SLOTS = 9,
};

CAIRN_READER_INLINE __u64 cairn_hotspot_slot(struct cairn_hotspot_walk* walk, __s64 slot) {
  return cairn_hotspot_stack(walk, walk->fp + slot * 8);
}

// Compiled code keeps no register for its caller but the frame pointer.
CAIRN_READER_INLINE void cairn_hotspot_set_rule(struct cairn_hotspot_walk* walk, __u8 base,
                                                __s32 cfa_offset, int saves_fp) {
  const __u32 kept = 1U << CAIRN_FAST_SP | (saves_fp ? 0 : 1U << CAIRN_FAST_FP);
  struct cairn_fast_rule* rule = &walk->rule;
  rule->kind = CAIRN_FAST_STEP;
  rule->base = base;
  rule->cfa_offset = cfa_offset;
  rule->changed = 0xffff & ~kept;
  rule->return_slot = -8;
  rule->fp_slot = saves_fp ? -16 : CAIRN_FAST_NO_SLOT;
  rule->second_slot = CAIRN_FAST_NO_SLOT;
  rule->cfa_addend = rule->flags = rule->frame_bits = 0;
}

// Only generated code calls generated code, so any other return address shows a wrong shape.
CAIRN_READER_INLINE void cairn_hotspot_leave_by_sp(struct cairn_hotspot_walk* walk, __u8 shape,
                                                   __u32 full_bytes) {
  const __u32 bytes = shape == CAIRN_HOTSPOT_BARE     ? 8
                      : shape == CAIRN_HOTSPOT_PUSHED ? 16
                                                      : full_bytes;
  if (!bytes || !cairn_hotspot_heap_of(walk, cairn_hotspot_stack(walk, walk->sp + bytes - 8)))
    return;
  walk->frame.shape = shape;
  cairn_hotspot_set_rule(walk, CAIRN_FAST_SP, bytes,
                         shape == CAIRN_HOTSPOT_PUSHED || shape == CAIRN_HOTSPOT_FULL);
}

// Whether a compiled frame of so many bytes can start at `sp`.
CAIRN_READER_INLINE int cairn_hotspot_fits(struct cairn_hotspot_walk* walk, __u64 sp, __u64 bytes) {
  enum { MOST_ARGUMENT_BYTES = 1 << 12, ALIGNMENT = 16 };
  return sp - walk->sp <= MOST_ARGUMENT_BYTES && sp % ALIGNMENT == 0 &&
         cairn_hotspot_heap_of(walk, cairn_hotspot_stack(walk, sp + bytes - 8));
}

// For code that moves arguments between the interpreter's order and that of compiled code. It has
// the return address on the stack or in rax, and a compiled caller's stack pointer in one of three
// places. The true ones always pass the checks, so this gives up unless no others do.
CAIRN_READER_INLINE void cairn_hotspot_leave_passing(struct cairn_hotspot_walk* walk) {
  const __u64 top = cairn_hotspot_stack(walk, walk->sp);
  const int is_on_stack = cairn_hotspot_heap_of(walk, top) != 0;
  const int is_in_rax = cairn_hotspot_heap_of(walk, walk->rax) != 0;
  if (!walk->is_exact || walk->fp == walk->sp || (is_on_stack == is_in_rax && top != walk->rax))
    return;
  const __u64 caller = is_on_stack ? top : walk->rax;
  __u64 sp = walk->sp + 8;
  if (!cairn_hotspot_find_blob(walk, caller - 1)) return;
  if (caller != walk->call_stub_return && !cairn_hotspot_is_interpreter(walk, caller)) {
    if (!cairn_hotspot_is_nmethod(walk)) return;
    const __u64 bytes =
        8ULL * (__u32)cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(blob_frame_words));
    if (!cairn_hotspot_fits(walk, sp, bytes)) sp = 0;
    const __u64 others[] = {walk->r13, walk->rbx};
    for (int i = 0; i < 2; i++) {
      if (others[i] == sp || !cairn_hotspot_fits(walk, others[i], bytes)) continue;
      if (sp) return;
      sp = others[i];
    }
    if (sp < walk->sp + (is_on_stack ? 8 : 0)) return;
  }
  walk->frame.shape = CAIRN_HOTSPOT_PASSING;
  cairn_hotspot_set_rule(walk, CAIRN_FAST_SP, sp - walk->sp, 0);
  walk->rule.flags = is_on_stack ? CAIRN_FAST_RETURN_FROM_BASE : CAIRN_FAST_RETURN_IN_REGISTER;
  walk->rule.return_slot = 0;  // That is also the number of rax.
}

// While the interpreter enters or leaves a method, the frame pointer is the caller's. If that is
// compiled, it can be anything, and even that of an interpreted frame further out.
CAIRN_READER_INLINE int cairn_hotspot_is_innermost(struct cairn_hotspot_walk* walk) {
  enum { MOST_BYTES_OF_HELPER = 48 };
  const __s64 at_call = cairn_hotspot_slot(walk, CAIRN_HOTSPOT_SP_AT_CALL_SLOT);
  // From 22, it counts words from the frame pointer.
  const __u64 sp = at_call < 0 ? walk->fp + at_call * 8 : (__u64)at_call;
  if (!walk->is_exact) return !at_call || sp - walk->sp <= MOST_BYTES_OF_HELPER;
  if (!at_call || sp == walk->sp || sp == walk->r13 || sp == walk->rbx) return 1;
  // A call has just returned: `mov rsp, [rbp-16]`; or `mov rcx, [rbp-16]`, `lea rsp, [rbp+rcx*8]`.
  const __u32 code = cairn_hotspot_read(walk, walk->pc, 4);
  return code == 0xf0658b48 || code == 0xf04d8b48 || code == 0xcd648d48;
}

CAIRN_READER_INLINE void cairn_hotspot_leave_interpreter(struct cairn_hotspot_walk* walk) {
  enum { MOST_FRAME_BYTES = 1 << 20 };
  struct cairn_hotspot_frame* frame = &walk->frame;
  frame->kind = CAIRN_HOTSPOT_BETWEEN_METHODS;
  const __u64 bytes = walk->fp - walk->sp;
  if (bytes - 8 > MOST_FRAME_BYTES) return;
  if (bytes >= CAIRN_HOTSPOT_FIXED_SLOTS * 8ULL) {
    frame->position = cairn_hotspot_slot(walk, CAIRN_HOTSPOT_BYTECODE_SLOT);
    frame->subject = cairn_hotspot_slot(walk, CAIRN_HOTSPOT_METHOD_SLOT);
    if (!walk->has_java_callee && !cairn_hotspot_is_innermost(walk)) return;
    frame->kind = CAIRN_HOTSPOT_INTERPRETED;
    frame->detail = walk->is_exact ? walk->r13 : 0;
  }
  if (cairn_hotspot_slot(walk, CAIRN_HOTSPOT_CALLERS_SP_SLOT) - walk->fp > MOST_FRAME_BYTES ||
      !cairn_hotspot_heap_of(walk, cairn_hotspot_slot(walk, CAIRN_HOTSPOT_RETURN_SLOT))) {
    frame->kind = CAIRN_HOTSPOT_BETWEEN_METHODS;
    return;
  }
  frame->shape = CAIRN_HOTSPOT_LINKED;
  cairn_hotspot_set_rule(walk, CAIRN_FAST_FP, CAIRN_HOTSPOT_CALLERS_SP_SLOT * 8, 1);
  walk->rule.flags = CAIRN_FAST_LOAD_CFA | CAIRN_FAST_RETURN_FROM_BASE | CAIRN_FAST_FP_FROM_BASE;
  walk->rule.return_slot = CAIRN_HOTSPOT_RETURN_SLOT * 8;
  walk->rule.fp_slot = 0;
}

// It goes by the few instructions that prologues and epilogues are made of. The recorder checks the
// result against the method's code.
CAIRN_READER_FUNCTION int cairn_hotspot_presume_shape(struct cairn_hotspot_walk* walk) {
  enum { MOST_PROLOGUE_BYTES = 32, PUSH_FP = 0x55, POP_FP = 0x5d, RETURN = 0xc3 };
  if (!walk) return CAIRN_HOTSPOT_UNKNOWN;
  const __u64 entry = cairn_hotspot_entry(walk);
  if (walk->pc <= entry) return CAIRN_HOTSPOT_BARE;
  const __u64 around = cairn_hotspot_read(walk, walk->pc - 1, 8);
  const __u8 before = around, first = around >> 8, seventh = around >> 56;
  const __u32 three = around >> 8 & 0xffffff;
  // `cmp rsp, [r15+N]`, or the `ja` between that and a `ret`.
  const int polls_before_return =
      (three & 0x3fffff) == 0x273b49 || ((three & 0xffff) == 0x870f && seventh == RETURN);
  const int probes_stack = three == 0x248489;  // `mov [rsp+N], eax`
  if (first == RETURN || first == PUSH_FP || polls_before_return ||
      (probes_stack && (__s32)(around >> 32) < 0)) {
    return CAIRN_HOTSPOT_BARE;
  }
  const int lowers_sp = three == 0xec8348 || three == 0xec8148;    // `sub rsp, N`
  const int links_frame = three == 0xec8b48 || three == 0xe58948;  // `mov rbp, rsp`
  if (first == POP_FP || (before == PUSH_FP && (lowers_sp || links_frame)))
    return CAIRN_HOTSPOT_PUSHED;
  if (walk->pc - entry >= MOST_PROLOGUE_BYTES) return CAIRN_HOTSPOT_FULL;
  if (lowers_sp) return CAIRN_HOTSPOT_PUSHED;
  const int saves_fp = three == 0x6c8948 || three == 0xac8948;  // `mov [rsp+N], rbp`
  return saves_fp && walk->pc - entry < 8 ? CAIRN_HOTSPOT_UNSAVED : CAIRN_HOTSPOT_FULL;
}

// The recorder does not check the wrapper of a native method. But that keeps a frame pointer from
// its prologue to its `leave`, after which it only looks for an exception and returns.
CAIRN_READER_INLINE __u8 cairn_hotspot_shape_of_wrapper(struct cairn_hotspot_walk* walk,
                                                        __u32 bytes) {
  const __u64 around = cairn_hotspot_read(walk, walk->pc - 1, 8);
  // `leave` and then `cmp qword [r15+8], 0`; or the `jne` between that and a `ret`.
  if (!bytes || (around & 0xfffffdffff) == 0x087f8149c9 ||
      (around & 0xff00000000ffff00) == 0xc300000000850f00)
    return CAIRN_HOTSPOT_BARE;
  const __s16 ready = cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(blob_frame_ready));
  const int may_be_bare =
      walk->pc < cairn_hotspot_place(walk, CAIRN_HOTSPOT_OFFSET(blob_code)) + ready &&
      cairn_hotspot_heap_of(walk, cairn_hotspot_stack(walk, walk->sp));
  const int may_be_full = walk->fp + 16 - walk->sp == bytes;
  if (may_be_bare == may_be_full) return CAIRN_HOTSPOT_UNKNOWN;
  return may_be_full ? CAIRN_HOTSPOT_FULL : CAIRN_HOTSPOT_BARE;
}

// The frame then keeps its true pc elsewhere.
CAIRN_READER_INLINE int cairn_hotspot_is_deoptimiser(const struct cairn_hotspot_walk* walk) {
  return walk->pc == cairn_hotspot_place(walk, CAIRN_HOTSPOT_OFFSET(nmethod_deoptimisers[0])) ||
         walk->pc == cairn_hotspot_place(walk, CAIRN_HOTSPOT_OFFSET(nmethod_deoptimisers[1]));
}

CAIRN_READER_INLINE void cairn_hotspot_leave_nmethod(struct cairn_hotspot_walk* walk, __u32 bytes) {
  struct cairn_hotspot_frame* frame = &walk->frame;
  frame->kind = CAIRN_HOTSPOT_COMPILED;
  frame->detail = cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(nmethod_id));
  if (cairn_hotspot_is_deoptimiser(walk)) {
    const __s32 slot = cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(nmethod_original_pc));
    frame->position = cairn_hotspot_stack(walk, walk->sp + slot);
    return cairn_hotspot_leave_by_sp(walk, CAIRN_HOTSPOT_FULL, bytes);
  }
  // The wrapper of a native method has no tier.
  const int is_wrapper = (__u8)cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(nmethod_tier)) == 0;
  __u8 shape = walk->is_exact ? cairn_hotspot_presume_shape(walk) : CAIRN_HOTSPOT_FULL;
  if (is_wrapper && walk->is_exact && shape == CAIRN_HOTSPOT_FULL)
    shape = cairn_hotspot_shape_of_wrapper(walk, bytes);
  if (shape != CAIRN_HOTSPOT_UNKNOWN) cairn_hotspot_leave_by_sp(walk, shape, bytes);
}

// Only a barrier starts with `mov rsp, [r15+N]`.
CAIRN_READER_INLINE int cairn_hotspot_is_barrier(struct cairn_hotspot_walk* walk, __u64 address) {
  return cairn_hotspot_read(walk, address, 3) == 0xa78b49;
}

// Returns whether it is an adapter, which passes a call between the interpreter and compiled code.
CAIRN_READER_INLINE int cairn_hotspot_leave_stub(struct cairn_hotspot_walk* walk, __u32 bytes) {
  // The first letters of the names of blobs.
  const __u64 vtable_chunks = 0x6320656c62617476, inline_cache_buffer = 0x6143656e696c6e49;
  const __u64 i2c_c2i_adapters = 0x204932432f433249;
  walk->frame.kind = CAIRN_HOTSPOT_STUB;
  if (walk->pc == walk->call_stub_return && walk->fp > walk->sp) {
    walk->frame.shape = CAIRN_HOTSPOT_LINKED;
    cairn_hotspot_set_rule(walk, CAIRN_FAST_FP, 16, 1);
    return 0;
  }
  if (!walk->is_exact && !bytes && walk->fp > walk->sp &&
      cairn_hotspot_is_barrier(walk, walk->pc)) {
    walk->frame.kind = CAIRN_HOTSPOT_BARRIER;
    walk->frame.subject = walk->fp;
    walk->frame.shape = CAIRN_HOTSPOT_LINKED;
    cairn_hotspot_set_rule(walk, CAIRN_FAST_FP, 16, 1);
    return 0;
  }
  const __u64 name =
      walk->is_exact
          ? cairn_hotspot_read(walk, cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(blob_name)), 8)
          : 0;
  // These two only choose where a call goes.
  const int is_bare = name == vtable_chunks || name == inline_cache_buffer;
  if (is_bare || !walk->is_exact)
    cairn_hotspot_leave_by_sp(walk, is_bare ? CAIRN_HOTSPOT_BARE : CAIRN_HOTSPOT_FULL, bytes);
  return name == i2c_c2i_adapters;
}

// Sets all of `frame` but its depth, and `rule` unless the shape is unknown.
CAIRN_READER_INLINE void cairn_hotspot_step(struct cairn_hotspot_walk* walk) {
  struct cairn_hotspot_frame* frame = &walk->frame;
  frame->subject = frame->detail = 0;
  frame->position = walk->pc;
  frame->kind = CAIRN_HOTSPOT_NOTHING;
  frame->shape = CAIRN_HOTSPOT_UNKNOWN;
  if (!walk->call_stub_return && !cairn_hotspot_find_heaps(walk)) return;
  const __u64 inside = walk->pc + walk->is_exact - 1;
  if (!cairn_hotspot_is_interpreter(walk, inside) && !cairn_hotspot_find_blob(walk, inside)) return;
  if (cairn_hotspot_is_interpreter(walk, inside)) {
    cairn_hotspot_leave_interpreter(walk);
    if (frame->shape != CAIRN_HOTSPOT_UNKNOWN) return;
  } else {
    frame->subject = walk->blob;
    const __s32 words = cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(blob_frame_words));
    const __u32 bytes = words > 0 ? words * 8 : 0;
    if (cairn_hotspot_is_nmethod(walk)) return cairn_hotspot_leave_nmethod(walk, bytes);
    if (!cairn_hotspot_leave_stub(walk, bytes)) return;
    frame->kind = CAIRN_HOTSPOT_ADAPTER;
  }
  cairn_hotspot_leave_passing(walk);
}

// Returns zero on success.
CAIRN_READER_INLINE long cairn_hotspot_count(struct cairn_hotspot_walk* walk,
                                             struct cairn_hotspot_counts* counts) {
  const struct cairn_hotspot_process* process = &walk->process;
  __u32 needs_pauses = 0;
  long failure = cairn_hotspot_copy(walk, &counts->unloadings, 4, process->unloadings);
  failure |= process->redefinitions
                 ? cairn_hotspot_copy(walk, &needs_pauses, 4, process->redefinitions)
                 : cairn_hotspot_copy(walk, &needs_pauses, 1, process->has_agent);
  counts->pauses = needs_pauses != 0;
  if (needs_pauses && process->pauses)
    failure |= cairn_hotspot_copy(walk, &counts->pauses, 4, process->pauses);
  return failure;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
