#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/address.h"
#include "capture/bpf/site_protocol.h"
#include "profile/events.h"

namespace cairn {

struct ProbedBinary;

// How the bits of an argument or a result are read.
struct ValueType {
  FieldType field = FieldType::kNumber;
  uint8_t bytes = 0;  // Zero if nobody has said.
  bool is_signed = true;
};

// Where one argument is at one site.
struct SiteValue {
  cairn_site_value place{.base = CAIRN_NO_REGISTER, .index = CAIRN_NO_REGISTER};
  ValueType type;
  bool is_known = true;
  bool is_field = true;  // The length of a Go string is not.
};

// An instruction of a program that gets a probe.
struct Site {
  enum class Role : uint8_t {
    kNone,
    // Of a probed function.
    kEntry,
    kReturn,
    kJump,        // It may leave the function for good, as a tail call does.
    kReturnSite,  // It follows a call of a function that may do that.
    kUnwinding,   // The start of an exception, a panic or a longjmp.
    // Of USDT notes.
    kMoment,
    kStart,
    kDone,
    // Of cairn/span.h.
    kSpanBegin,
    kSpanEnd,
    kMark,
    kTag,
    kPause,
    kResume,
    kSave,
  };

  std::shared_ptr<const ProbedBinary> binary;
  ModuleAddress address;
  Role role = Role::kNone;
  std::vector<SiteValue> values;
  ModuleAddress semaphore;  // Zero if it has none.
  bool is_in_go = false;
  // The rest is for an entry.
  Role also = Role::kNone;    // If it is the function's last instruction too.
  bool is_jumped_to = false;  // So it may fire twice in one call.
  bool has_result = true;
  // The compiler has split the function, and a call from these parts is no new one.
  std::vector<ModuleRange> other_parts;
};

// The sites of one kind of event.
struct SiteRecipe {
  enum class Form : uint8_t { kCalls, kMoments, kPairs, kSpans };

  Form form = Form::kSpans;
  std::vector<Field> arguments;
  ValueType result;
  std::vector<Site> sites;
  bool is_asked_for = true;  // Otherwise the recording can do without it.
  std::string warning;
};

}  // namespace cairn
