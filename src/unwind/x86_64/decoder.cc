#include "unwind/x86_64/decoder.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>

#include "unwind/x86_64/common_instructions.h"
#include "unwind/x86_64/registers.h"

namespace cairn::x86_64 {
namespace {

using Kind = Effect::Kind;
using Operand = ZydisDecodedOperand;

constexpr int64_t kWord = sizeof(uint64_t);

struct Decoded {
  ZydisDecodedInstruction instruction;
  std::array<Operand, ZYDIS_MAX_OPERAND_COUNT> operands;
};

bool DecodeWithZydis(Bytes code, Decoded& decoded) {
  static const ZydisDecoder kDecoder = [] {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
  }();
  return !code.empty() &&
         ZYAN_SUCCESS(ZydisDecoderDecodeFull(&kDecoder, code.data(), code.size(),
                                             &decoded.instruction, decoded.operands.data()));
}

Register Whole(ZydisRegister zydis) {
  if (zydis < ZYDIS_REGISTER_RAX || zydis > ZYDIS_REGISTER_R15) return kNoRegister;
  return kInEncodingOrder[zydis - ZYDIS_REGISTER_RAX];
}

Register Enclosing(ZydisRegister zydis) {
  if (zydis > ZYDIS_REGISTER_R15) return kNoRegister;
  return Whole(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, zydis));
}

Register WholeRegister(const Operand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? Whole(operand.reg.value) : kNoRegister;
}

// The register of an operand of the form [register + constant].
Register PlainBase(const Operand& operand) {
  const bool plain =
      operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.index == ZYDIS_REGISTER_NONE &&
      operand.mem.segment != ZYDIS_REGISTER_FS && operand.mem.segment != ZYDIS_REGISTER_GS;
  return plain ? Whole(operand.mem.base) : kNoRegister;
}

class Translator {
 public:
  Translator(const Decoded& decoded, Instruction& out)
      : in_(decoded.instruction),
        operands_(decoded.operands.data(), decoded.instruction.operand_count),
        first_(decoded.operands[0]),
        second_(decoded.operands[1]),
        out_(out) {}

  void Translate() {
    for (const Operand& operand : operands_) {
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP) {
        out_.reference = out_.range.end + operand.mem.disp.value;
      }
    }
    if (!TranslateFlow() && !TranslateTracked()) ClobberOutputs();
  }

 private:
  void Emit(Kind kind, Register target, Register base, int64_t offset = 0) {
    out_.effects.push_back({.kind = kind, .target = target, .base = base, .offset = offset});
  }

  void Transfer(Flow direct, Flow indirect) {
    const bool is_direct = first_.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    out_.flow = is_direct ? direct : indirect;
    out_.target = is_direct ? out_.range.end + first_.imm.value.s : out_.reference;
    if (out_.flow == Flow::kIndirectJump) out_.jumps_through = WholeRegister(first_);
  }

  bool TranslateFlow() {
    switch (in_.mnemonic) {
      case ZYDIS_MNEMONIC_CALL: Transfer(Flow::kCall, Flow::kIndirectCall); return true;
      case ZYDIS_MNEMONIC_JMP: Transfer(Flow::kJump, Flow::kIndirectJump); return true;
      case ZYDIS_MNEMONIC_RET: out_.flow = Flow::kReturn; return true;
      case ZYDIS_MNEMONIC_INT3: out_.is_padding = true; [[fallthrough]];
      case ZYDIS_MNEMONIC_HLT:
      case ZYDIS_MNEMONIC_UD0:
      case ZYDIS_MNEMONIC_UD1:
      case ZYDIS_MNEMONIC_UD2: out_.flow = Flow::kTrap; return true;
      case ZYDIS_MNEMONIC_NOP: out_.is_padding = true; return true;
      case ZYDIS_MNEMONIC_JZ: out_.condition = Instruction::Condition::kEqual; break;
      case ZYDIS_MNEMONIC_JNZ: out_.condition = Instruction::Condition::kNotEqual; break;
      default: break;
    }
    if (in_.meta.category == ZYDIS_CATEGORY_COND_BR && in_.operand_count_visible > 0) {
      Transfer(Flow::kBranch, Flow::kNext);
    }
    return false;
  }

  bool TranslateTracked() {
    switch (in_.mnemonic) {
      case ZYDIS_MNEMONIC_PUSH: Push(WholeRegister(first_), PlainBase(first_)); return true;
      case ZYDIS_MNEMONIC_PUSHFQ: Push(kNoRegister, kNoRegister); return true;
      case ZYDIS_MNEMONIC_POP:
        PlainBase(first_) != kNoRegister ? PopToMemory() : Pop(WholeRegister(first_));
        return true;
      case ZYDIS_MNEMONIC_POPFQ: Pop(kNoRegister); return true;
      case ZYDIS_MNEMONIC_LEAVE:
        Emit(Kind::kCopy, kRsp, kRbp);
        Pop(kRbp);
        return true;
      case ZYDIS_MNEMONIC_ENTER:
        Push(kRbp, kNoRegister);
        Emit(Kind::kCopy, kRbp, kRsp);
        Emit(Kind::kCopy, kRsp, kRsp, -first_.imm.value.s - second_.imm.value.s * kWord);
        return true;
      case ZYDIS_MNEMONIC_MOV: return Move();
      case ZYDIS_MNEMONIC_LEA: return Use(Kind::kCopy, PlainBase(second_), second_.mem.disp.value);
      case ZYDIS_MNEMONIC_ADD: return Arithmetic(Kind::kAdd, 1);
      case ZYDIS_MNEMONIC_SUB: return Arithmetic(Kind::kSubtract, -1);
      case ZYDIS_MNEMONIC_CMP: return Use(Kind::kCompare, WholeRegister(second_), 0);
      case ZYDIS_MNEMONIC_XCHG: return Exchange();
      case ZYDIS_MNEMONIC_OR:  // `or [rsp], 0` probes the stack, or is a memory barrier.
        return first_.type == ZYDIS_OPERAND_TYPE_MEMORY &&
               second_.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && second_.imm.value.u == 0;
      case ZYDIS_MNEMONIC_SYSCALL:
        out_.is_system_call = true;
        out_.clobbered = Bit(kRax) | Bit(kRcx) | Bit(kR11);
        return true;
      default: return false;
    }
  }

  // The number of the pc serves as a scratch register, since no effect tracks it.
  void Push(Register value, Register from) {
    if (from != kNoRegister) Emit(Kind::kLoad, value = kRip, from, first_.mem.disp.value);
    Emit(Kind::kStore, value, kRsp, -kWord);
    Emit(Kind::kCopy, kRsp, kRsp, -in_.operand_width / 8);
  }

  void Pop(Register target) {
    if (target != kNoRegister) Emit(Kind::kLoad, target, kRsp);
    if (target != kRsp) Emit(Kind::kCopy, kRsp, kRsp, in_.operand_width / 8);
  }

  // The address counts from the raised stack pointer.
  void PopToMemory() {
    Pop(kRip);
    Emit(Kind::kStore, kRip, PlainBase(first_), first_.mem.disp.value);
    out_.effects.back().size = in_.operand_width / 8;
  }

  bool Use(Kind kind, Register base, int64_t offset) {
    if (WholeRegister(first_) == kNoRegister || base == kNoRegister) return false;
    Emit(kind, WholeRegister(first_), base, offset);
    return true;
  }

  bool Move() {
    if (first_.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      if (PlainBase(first_) == kNoRegister || WholeRegister(second_) == kNoRegister) return false;
      Emit(Kind::kStore, WholeRegister(second_), PlainBase(first_), first_.mem.disp.value);
      return true;
    }
    if (second_.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && in_.operand_width >= 32) {
      const uint64_t mask = in_.operand_width == 32 ? UINT32_MAX : UINT64_MAX;
      Emit(Kind::kConstant, Enclosing(first_.reg.value), kNoRegister,
           static_cast<int64_t>(second_.imm.value.u & mask));
      return true;
    }
    return Use(Kind::kCopy, WholeRegister(second_), 0) ||
           Use(Kind::kLoad, PlainBase(second_), second_.mem.disp.value);
  }

  bool Arithmetic(Kind kind, int64_t sign) {
    if (second_.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return Use(kind, WholeRegister(second_), 0);
    return Use(Kind::kCopy, WholeRegister(first_), sign * second_.imm.value.s);
  }

  bool Exchange() {
    const Register left = WholeRegister(first_);
    const Register right = WholeRegister(second_);
    if (left == kNoRegister || right == kNoRegister) return false;
    Emit(Kind::kCopy, kRip, left);
    Emit(Kind::kCopy, left, right);
    Emit(Kind::kCopy, right, kRip);
    return true;
  }

  void ClobberOutputs() {
    for (const Operand& operand : operands_) {
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
        const Register written = Enclosing(operand.reg.value);
        if (written != kNoRegister) out_.clobbered |= Bit(written);
      } else if (PlainBase(operand) != kNoRegister) {
        constexpr int kWidestVector = 64;
        out_.effects.push_back(
            {.kind = Kind::kStore,
             .base = PlainBase(operand),
             .size = static_cast<uint8_t>(std::min(operand.size / 8, kWidestVector)),
             .offset = operand.mem.disp.value});
      }
    }
  }

  const ZydisDecodedInstruction& in_;
  std::span<const Operand> operands_;
  const Operand& first_;
  const Operand& second_;
  Instruction& out_;
};

// Data that is decoded by mistake soon gives itself away by one of these.
bool IsForeignToUserCode(const ZydisDecodedInstruction& instruction) {
  const bool privileged = (instruction.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0;
  const uint64_t immediate = instruction.raw.imm[0].value.u;
  const bool odd_return = instruction.mnemonic == ZYDIS_MNEMONIC_RET &&
                          instruction.raw.imm[0].size != 0 && immediate % kWord != 0;
  return odd_return || (privileged && instruction.mnemonic != ZYDIS_MNEMONIC_HLT) ||
         instruction.meta.category == ZYDIS_CATEGORY_IO ||
         instruction.meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
         instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
         (instruction.meta.category == ZYDIS_CATEGORY_RET &&
          instruction.mnemonic != ZYDIS_MNEMONIC_RET);
}

}  // namespace

std::optional<Instruction> Decode(Bytes code, ModuleAddress address) {
  std::optional<Instruction> instruction(std::in_place);
  instruction->range.start = address;
  if (!DecodeCommon(code, *instruction)) instruction = DecodeAny(code, address);
  return instruction;
}

std::optional<Instruction> DecodeAny(Bytes code, ModuleAddress address) {
  const bool zeros = code.size() >= 2 && code[0] == 0 && code[1] == 0;
  Decoded decoded;
  if (zeros || !DecodeWithZydis(code, decoded) || IsForeignToUserCode(decoded.instruction)) {
    return std::nullopt;
  }
  Instruction instruction{.range = {address, address + decoded.instruction.length}};
  Translator(decoded, instruction).Translate();
  return instruction;
}

std::string Disassemble(Bytes code, ModuleAddress address) {
  Decoded decoded;
  if (!DecodeWithZydis(code, decoded)) return "(bad)";
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  for (const auto padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                             ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  std::array<char, 256> text{};
  ZydisFormatterFormatInstruction(&formatter, &decoded.instruction, decoded.operands.data(),
                                  decoded.instruction.operand_count_visible, text.data(),
                                  text.size(), address.value, nullptr);
  return text.data();
}

}  // namespace cairn::x86_64
