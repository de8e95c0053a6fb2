#include "unwind/x86_64/go_frames.h"

#include <dwarf.h>

#include <algorithm>

#include "base/byte_writer.h"
#include "unwind/go/go_layout.h"
#include "unwind/x86_64/decoder.h"
#include "unwind/x86_64/registers.h"

namespace cairn::x86_64 {
namespace {

constexpr int64_t kSlot = 8;
// Go saves no register but the frame pointer, and keeps the running `g` in this one.
constexpr Register kG = kR14;

bool IsOneOf(const GoFunction& function, std::initializer_list<std::string_view> names) {
  constexpr std::string_view kPackage = "runtime.";
  const std::string_view name =
      function.name.substr(function.name.starts_with(kPackage) ? kPackage.size() : 0);
  return std::ranges::count(names, name) > 0;
}

Rule Root() { return {.source = FrameSource::kGo}; }

Rule Returning(const Formula& cfa, bool saved_fp) {
  Rule rule{.cfa = cfa,
            .return_address = Formula::Load(kCfa, -kSlot),
            .lost = (Bit(kRip) - 1) & ~(Bit(kRsp) | Bit(kRbp) | Bit(kG)),
            .source = FrameSource::kGo};
  if (saved_fp) rule.Save(kRbp, Formula::Load(kCfa, -2 * kSlot));
  return rule;
}

const Effect* FindEffect(const Instruction& instruction, Register target, bool store) {
  const auto* found = std::ranges::find_if(instruction.effects, [&](const Effect& effect) {
    return effect.target == target && (effect.kind == Effect::Kind::kStore) == store &&
           effect.kind != Effect::Kind::kCompare;
  });
  return found != instruction.effects.end() ? found : nullptr;
}

// From where on the caller's frame pointer is in the frame that begins at `start`: it was pushed,
// or is stored next.
std::optional<ModuleAddress> FramePointerSaved(const Image& image, ModuleAddress start,
                                               int32_t frame_bytes) {
  if (frame_bytes == kSlot && AsText(image.CodeBefore(start, 1)) == "\x55") return start;
  const std::optional<Instruction> next = Decode(image.CodeAt(start), start);
  const Effect* store = next ? FindEffect(*next, kRbp, true) : nullptr;
  if (store == nullptr || store->base != kRsp || store->offset != frame_bytes - kSlot) {
    return std::nullopt;
  }
  return next->range.end;
}

// Builds a DWARF expression.
class Chain {
 public:
  Chain& Load(Register base, int64_t offset) {
    out_.Write<uint8_t>(DW_OP_breg0 + base).Sleb(offset).Write<uint8_t>(DW_OP_deref);
    return *this;
  }
  Chain& Add(uint64_t offset) {
    out_.Write<uint8_t>(DW_OP_plus_uconst).Uleb(offset);
    return *this;
  }
  Chain& Then(uint8_t operation) {
    out_.Write(operation);
    return *this;
  }
  Chain& Follow(uint64_t offset) { return Add(offset).Then(DW_OP_deref); }
  std::string Text() const { return std::string(AsText(out_.bytes())); }

 private:
  ByteWriter out_;
};

}  // namespace

// Follows one of the runtime's assembly functions that move the stack pointer. They are straight
// code: a write takes it away, and the next copy or load into it, or a return, brings it back.
class GoFrames::Switcher {
 public:
  Switcher(GoFrames& frames, const GoFunction& function) : frames_(frames), function_(function) {}

  // `usual` is the rule by the frame size, which is constant over the range.
  void Visit(ModuleRange range, const Rule& usual, RowVisitor visit) {
    for (ModuleAddress at = range.start; at < range.end;) {
      const std::optional<Instruction> instruction = Decode(frames_.image_.CodeAt(at), at);
      if (!instruction) return;
      const Effect* write = FindEffect(*instruction, kRsp, false);
      if (IsOneOf(function_, {"clone"}) && write != nullptr && write->base != kRsp) {
        away_ = true;  // Only the new thread gets here.
      }
      if (const std::optional<Rule> rule = away_ ? RuleAway(usual) : usual) {
        visit(instruction->range, *rule);
      }
      at = instruction->range.end;
      // The last one changes the frame size in the usual way, if it changes anything.
      if (at < range.end || !instruction->FallsThrough()) Step(*instruction);
    }
  }

 private:
  // The thread leaves its goroutine for good, and the scheduler starts on an empty stack.
  bool Abandons() const { return IsOneOf(function_, {"mcall", "morestack", "gogo", "clone"}); }

  void Step(const Instruction& instruction) {
    if (away_ && Abandons()) return;
    const Effect* write = instruction.IsCall() ? nullptr : FindEffect(instruction, kRsp, false);
    const bool replaces = write != nullptr && write->base != kRsp;
    if (instruction.flow == Flow::kReturn || (away_ && replaces)) {
      away_ = false;
    } else if (!away_ && instruction.FallsThrough() && !instruction.IsCall() &&
               (write != nullptr || (instruction.clobbered & Bit(kRsp)) != 0)) {
      away_ = true;
      on_other_stack_ = replaces;
      slots_.clear();
    }
    const Effect* store = FindEffect(instruction, on_other_stack_ ? kRdi : kRdx, true);
    if (away_ && store != nullptr && store->base == kRsp) slots_.push_back(store->offset);
  }

  Formula Expression(const Chain& chain) {
    return {.kind = Formula::Kind::kExpression,
            .expression = *frames_.expressions_.insert(chain.Text()).first};
  }

  // The goroutine's record says where it stopped, for as long as the thread runs that goroutine.
  Rule RuleOfStackGrowth() {
    const auto saved = [&](uint64_t field) {
      return Expression(
          Chain().Load(kG, CAIRN_GO_G_M).Follow(frames_.CurrentGoroutineOffset()).Follow(field));
    };
    Rule rule = Returning(saved(CAIRN_GO_G_SAVED_SP), false);
    rule.return_address = saved(CAIRN_GO_G_SAVED_PC);
    rule.lost |= Bit(kRbp);
    rule.is_root_without_base = true;
    return rule;
  }

  std::optional<Rule> RuleAway(const Rule& usual) {
    if (IsOneOf(function_, {"morestack"})) return RuleOfStackGrowth();
    if (Abandons()) return Root();
    const bool has_frame = usual.Find(kRbp) != nullptr;
    const bool calls_c = IsOneOf(function_, {"asmcgocall", "asmcgocall_no_g"});
    const int64_t above = usual.cfa.offset;
    // A call back into Go can move the goroutine's stack, so it keeps the `g` and a depth.
    if (calls_c && on_other_stack_ && slots_.size() == 2) {
      return Returning(Expression(Chain()
                                      .Load(kRsp, slots_[0])
                                      .Follow(CAIRN_GO_G_STACK_HIGH)
                                      .Load(kRsp, slots_[1])
                                      .Then(DW_OP_minus)
                                      .Add(above)),
                       has_frame);
    }
    if (has_frame) return Returning(Formula::Value(kRbp, 2 * kSlot), true);
    // Before Go 1.21, these had no frames.
    if (calls_c && on_other_stack_) {
      return Returning(Formula::Load(kG, CAIRN_GO_G_SAVED_SP, kSlot), false);
    }
    if (calls_c) {
      return Returning(
          slots_.empty() ? Formula::Value(kRdx, kSlot) : Formula::Load(kRsp, slots_[0], kSlot),
          false);
    }
    if (!IsOneOf(function_, {"systemstack"})) return std::nullopt;
    return Returning(Expression(Chain()
                                    .Load(kG, CAIRN_GO_G_M)
                                    .Follow(frames_.CurrentGoroutineOffset())
                                    .Follow(CAIRN_GO_G_SAVED_SP)
                                    .Add(kSlot)),
                     false);
  }

  GoFrames& frames_;
  const GoFunction& function_;
  bool away_ = false;
  bool on_other_stack_ = false;
  std::vector<int64_t> slots_;  // Where it keeps the way back.
};

// The offset differs between versions. systemstack compares the running `g` with two fields of the
// `m`, and this is the second.
uint64_t GoFrames::CurrentGoroutineOffset() {
  constexpr std::string_view kCompareWithField = "\x48\x3b\x83";  // cmp rax, [rbx + 32 bits]
  for (size_t index = 0; !current_goroutine_offset_ && index < table_.size(); ++index) {
    const GoFunction function = table_.FunctionAt(index);
    if (!function.writes_sp || !IsOneOf(function, {"systemstack"})) continue;
    const std::string_view code =
        AsText(image_.CodeAt(function.range.start)).substr(0, function.range.size());
    if (const size_t at = code.rfind(kCompareWithField); at != std::string_view::npos) {
      current_goroutine_offset_ =
          ByteReader(AsBytes(code.substr(at + kCompareWithField.size())), "code").Read<uint32_t>();
    }
  }
  if (!current_goroutine_offset_) current_goroutine_offset_ = CAIRN_GO_M_CURRENT_G;
  return *current_goroutine_offset_;
}

void GoFrames::VisitRows(const GoFunction& function, RowVisitor visit) {
  // The kernel calls sigtramp, and its frame leads on to the code that it interrupted.
  if (function.is_outermost && !IsOneOf(function, {"sigtramp"}))
    return visit(function.range, Root());
  // A signal handler plants calls to these, so their callers stand at any instruction.
  const bool is_planted =
      IsOneOf(function, {"asyncPreempt", "sigpanic", "sigpanic0", "debugCallV2"});
  // These give the thread to another goroutine, so its `g` no longer leads to the one that called.
  const bool leaves_goroutine = IsOneOf(function, {"goschedImpl", "preemptPark"});
  Switcher switcher(*this, function);
  std::optional<std::optional<ModuleAddress>> saved;  // Known from the first frame on.
  table_.ForEachValue(function, function.frame_sizes, [&](ModuleRange range, int32_t bytes) {
    if (bytes > 0 && !saved) saved = FramePointerSaved(image_, range.start, bytes);
    const ModuleAddress split =
        bytes > 0 && *saved ? std::clamp(**saved, range.start, range.end) : range.end;
    for (const ModuleRange part :
         {ModuleRange{range.start, split}, ModuleRange{split, range.end}}) {
      if (part.empty() || bytes < 0) continue;
      Rule rule = Returning(Formula::Value(kRsp, bytes + kSlot), part.start == split);
      rule.signal_frame = is_planted;
      if (leaves_goroutine) rule.lost |= Bit(kG);
      if (function.writes_sp) {
        switcher.Visit(part, rule, visit);
      } else {
        visit(part, rule);
      }
    }
    return true;
  });
}

}  // namespace cairn::x86_64
