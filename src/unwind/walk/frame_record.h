#pragma once

#include "unwind/walk/code_map.h"
#include "unwind/walk/memory.h"

namespace cairn {

// A frame for which no source has a rule that works.
struct RulelessFrame {
  const Architecture& architecture;
  const Registers& registers;
  const CodeLocation& location;
  bool is_return = false;
  Certainty certainty = Certainty::kSure;
  bool has_rule_failed = false;  // The code gave a rule, which led to no return address.

  ProcessAddress sp() const { return ProcessAddress(registers.Get(architecture.sp).value_or(0)); }
  ProcessAddress fp() const { return ProcessAddress(registers.Get(architecture.fp).value_or(0)); }
};

// Whether the code from here on has no way out but to restore sp from the frame pointer. The record
// is then its own. The location must have rules.
bool TakesRecordDown(const CodeLocation& location);

// Whether the record that the frame pointer leads to may belong to another frame.
//
// Code that makes no record leaves the frame pointer as it found it: at the record of a caller, or
// of the function that made its fiber. A step by that record passes every check, and leads on to a
// root with the wrong frames. But the record's owner has made a call, and the return address of
// that call lies below the record, or is on its way through a register. So the record is this
// frame's if its code uses it as that, or if no such address is found.
//
// Where a recording has no code to read, generated code is taken to keep records, and so is any
// frame that has made a call.
// `own_stack` is as in WalkOptions.
bool MayBeAnothersRecord(const RulelessFrame& frame, const Memory& memory, CodeMap& code,
                         ProcessRange own_stack);

}  // namespace cairn
