#include "unwind/pdata/function_rules.h"

#include <algorithm>

#include "unwind/x86_64/architecture.h"
#include "unwind/x86_64/registers.h"

namespace cairn::pdata {
namespace {

using x86_64::kRsp;

constexpr int64_t kWord = sizeof(uint64_t);

// Undoes a frame step by step, with the stack pointer as a formula.
class Undoing {
 public:
  Formula sp = Formula::Value(kRsp);

  void Restore(Register number, const Formula& slot, int64_t offset) {
    if (number != kRsp) rule_.Save(number, Formula::Load(slot.base, slot.offset + offset));
  }

  void Pop(Register number) {
    Restore(number, sp, 0);
    sp.offset += kWord;
  }

  Rule Return() && {
    rule_.cfa = Formula::Value(sp.base, sp.offset + kWord);
    rule_.return_address = Formula::Load(kCfa, -kWord);
    for (auto& [number, slot] : rule_.saved) {
      if (slot.base == sp.base) slot = Formula::Load(kCfa, slot.offset - rule_.cfa.offset);
    }
    return std::move(rule_);
  }

  // The processor pushed ss, rsp, the flags, cs and rip.
  Rule ReturnFromInterrupt() && {
    rule_.cfa = Formula::Load(sp.base, sp.offset + 3 * kWord);
    rule_.return_address = Formula::Load(sp.base, sp.offset);
    rule_.signal_frame = true;
    return std::move(rule_);
  }

 private:
  Rule rule_{.source = FrameSource::kPdata};
};

bool IsRex(uint8_t byte) { return (byte & 0xf0) == 0x40; }

// Skips `add rsp, N` or `lea rsp, [register + N]`, with which an epilogue may start.
void TakeDeallocation(Bytes& code, Formula& sp) {
  constexpr size_t kLongest = 8;
  if (code.size() < 3 || (code[0] & 0xfe) != 0x48) return;
  const bool adds = code[0] == 0x48 && (code[1] | 2) == 0x83 && code[2] == 0xc4;
  const bool loads = code[1] == 0x8d && (code[2] >> 3 & 7) == 4;
  if (!adds && !loads) return;
  const auto instruction =
      x86_64::Windows().Decode(code.first(std::min(code.size(), kLongest)), {});
  if (!instruction || instruction->effects.size() != 1) return;
  sp = Formula::Value(instruction->effects[0].base, instruction->effects[0].offset);
  code = code.subspan(instruction->range.size());
}

std::optional<Register> TakePop(Bytes& code) {
  const size_t prefix = !code.empty() && IsRex(code[0]) ? 1 : 0;
  if (code.size() <= prefix || (code[prefix] & 0xf8) != 0x58) return std::nullopt;
  const Register number = RegisterOfEncoding((code[prefix] & 7) | (code[0] & prefix) << 3);
  if (number == kRsp) return std::nullopt;
  code = code.subspan(prefix + 1);
  return number;
}

}  // namespace

Rule FunctionRules::FromCodes(ModuleAddress address) const {
  Undoing frame;
  uint64_t done = address - range_.start;
  for (const UnwindInfo& info : chain_) {
    const auto has_run = [&](const UnwindCode& code) {
      return done >= info.prologue_bytes || code.end <= done;
    };
    const bool has_frame = info.frame_register != kNoRegister &&
                           std::ranges::all_of(info.codes, [&](const UnwindCode& code) {
                             return code.kind != Step::kSetFrame || has_run(code);
                           });
    const Formula base =
        has_frame ? Formula::Value(info.frame_register, -int64_t{info.frame_offset}) : frame.sp;
    for (const UnwindCode& code : info.codes) {
      if (!has_run(code)) continue;
      switch (code.kind) {
        case Step::kPush: frame.Pop(code.number); break;
        case Step::kAllocate: frame.sp.offset += code.bytes; break;
        case Step::kSetFrame: frame.sp = base; break;
        case Step::kSave: frame.Restore(code.number, base, code.bytes); break;
        case Step::kSaveXmm: break;
        case Step::kMachineFrame:
          frame.sp.offset += code.bytes;
          return std::move(frame).ReturnFromInterrupt();
      }
    }
    done = UINT64_MAX;
  }
  return std::move(frame).Return();
}

// Whether the code is a return or a tail call.
bool FunctionRules::Leaves(Bytes code, ModuleAddress address) const {
  constexpr std::array<uint8_t, 6> kFirstBytes = {0xc3, 0xc2, 0xf2, 0xf3, 0xe9, 0xeb};
  if (code.empty()) return false;
  const bool marked = (code[0] & 0xf8) == 0x48;
  const bool through_pointer = code.size() > 1 && code[marked ? 1 : 0] == 0xff;
  if (!through_pointer && std::ranges::find(kFirstBytes, code[0]) == kFirstBytes.end())
    return false;
  const std::optional<Instruction> instruction = x86_64::Windows().Decode(code, address);
  if (!instruction) return false;
  if (instruction->flow == Flow::kReturn) return true;
  // A jump to a cold part keeps the frame, though Windows takes it for a tail call.
  if (instruction->flow == Flow::kJump) {
    const bool inside = range_.Contains(instruction->target) && instruction->target != range_.start;
    return !inside && is_entry_(instruction->target);
  }
  // A needless REX.W tells a tail call from the jump of a switch.
  const UnwindInfo& info = chain_.front();
  const auto listed = [&](uint16_t back) {
    return address - (range_.end - back) < info.epilogue_bytes;
  };
  return instruction->flow == Flow::kIndirectJump &&
         (marked || instruction->target.value != 0 || std::ranges::any_of(info.epilogues, listed));
}

std::optional<Rule> FunctionRules::FromEpilogue(ModuleAddress address) const {
  constexpr int kMaxPops = 16;
  const Bytes all = image_.CodeAt(address);
  Bytes code = all;
  Undoing frame;
  TakeDeallocation(code, frame.sp);
  for (int i = 0; i < kMaxPops; ++i) {
    const std::optional<Register> popped = TakePop(code);
    if (!popped) break;
    frame.Pop(*popped);
  }
  if (!Leaves(code, address + (all.size() - code.size()))) return std::nullopt;
  return std::move(frame).Return();
}

// A function can return early from inside its prologue, so an epilogue is looked for there too.
Rule FunctionRules::At(CodePoint point) const {
  if (!point.is_return) {
    if (std::optional<Rule> rule = FromEpilogue(point.pc)) return *std::move(rule);
  }
  return FromCodes(point.inside());
}

void FunctionRules::ForEachRow(ModuleRange wanted, RowVisitor visit) const {
  // Decoding that starts inside an instruction falls into step within a few more.
  constexpr uint64_t kRunUpBytes = 256;
  wanted = wanted.Within(range_);
  if (wanted.empty()) return;
  const ModuleAddress body_start = range_.start + chain_.front().prologue_bytes;
  const Rule body = FromCodes(body_start);
  ModuleAddress at = wanted.start - std::min(wanted.start - range_.start, kRunUpBytes);
  ModuleAddress visited = at;
  while (at < wanted.end && !image_.CodeAt(at).empty()) {
    const std::optional<Instruction> instruction = x86_64::Windows().DecodeAt(image_, at);
    const ModuleAddress end = instruction ? std::min(instruction->range.end, range_.end) : at + 1;
    std::optional<Rule> rule = FromEpilogue(at);
    if (!rule && at < body_start) rule = FromCodes(at);
    if (rule) {
      if (visited < at) visit({visited, at}, body);
      visit({at, end}, *rule);
      visited = end;
    }
    at = end;
  }
  if (visited < at) visit({visited, at}, body);
}

}  // namespace cairn::pdata
