#include "unwind/x86_64/common_instructions.h"

#include <cstring>

#include "unwind/x86_64/registers.h"

namespace cairn::x86_64 {
namespace {

// Its opcodes are those of the manuals. One that follows the byte 0x0f has 0x100 added.
class CommonDecoder {
 public:
  // No instruction here is longer, so nothing need be checked while it is read.
  static constexpr size_t kMostBytes = 13;

  CommonDecoder(const uint8_t* code, Instruction& out) : start_(code), next_(code), out_(out) {}

  bool Decode() {
    if ((*next_ & 0xf0) == 0x40) rex_ = *next_++;
    unsigned opcode = *next_++;
    if (opcode == 0x0f) opcode = 0x100 + *next_++;
    if (!DecodePlain(opcode) && !DecodeWithOperands(opcode)) return false;
    out_.range.end = out_.range.start + (next_ - start_);
    if (is_relative_to_pc_) out_.reference = out_.range.end + displacement_;
    if (out_.flow == Flow::kCall || out_.JumpsDirectly()) out_.target = out_.range.end + distance_;
    if (out_.flow == Flow::kIndirectCall || out_.flow == Flow::kIndirectJump)
      out_.target = out_.reference;
    return true;
  }

 private:
  using Kind = Effect::Kind;
  enum RexBit : uint8_t { kBaseBit = 1, kIndexBit = 2, kRegisterBit = 4, kWideBit = 8 };

  template <typename Number>
  int64_t Take() {
    Number number = 0;
    std::memcpy(&number, next_, sizeof number);
    next_ += sizeof number;
    return number;
  }
  bool is_wide() const { return (rex_ & kWideBit) != 0; }
  uint8_t width() const { return is_wide() ? 8 : 4; }
  Register RegisterOf(unsigned bits, RexBit extension) const {
    return kInEncodingOrder[(bits & 7) + ((rex_ & extension) != 0 ? 8 : 0)];
  }

  bool Emit(Kind kind, Register target, Register base, int64_t offset = 0) {
    out_.effects.push_back({.kind = kind, .target = target, .base = base, .offset = offset});
    return true;
  }
  bool Clobber(Register number) {
    out_.clobbered = Bit(number);
    return true;
  }
  // The instruction writes something that is not tracked to its register-or-memory operand.
  bool WriteOther(uint8_t bytes) {
    if (other_ != kNoRegister) return Clobber(other_);
    if (base_ != kNoRegister)
      out_.effects.push_back({Kind::kStore, kNoRegister, base_, bytes, displacement_});
    return true;
  }
  bool Transfer(Flow flow, int64_t distance = 0) {
    out_.flow = flow;
    if (flow == Flow::kIndirectJump) out_.jumps_through = other_;
    distance_ = distance;
    return true;
  }

  bool DecodePlain(unsigned opcode) {
    const Register named = RegisterOf(opcode, kBaseBit);
    switch (opcode & ~7U) {
      case 0x50: return Emit(Kind::kStore, named, kRsp, -8) && Emit(Kind::kCopy, kRsp, kRsp, -8);
      case 0x58:
        return Emit(Kind::kLoad, named, kRsp) &&
               (named == kRsp || Emit(Kind::kCopy, kRsp, kRsp, 8));
      case 0xb8:
        return Emit(Kind::kConstant, named, kNoRegister,
                    is_wide() ? Take<int64_t>() : Take<uint32_t>());
      case 0x70:
      case 0x78:
      case 0x180:
      case 0x188:
        if ((opcode & 0xf) == 4) out_.condition = Instruction::Condition::kEqual;
        if ((opcode & 0xf) == 5) out_.condition = Instruction::Condition::kNotEqual;
        return Transfer(Flow::kBranch, opcode < 0x100 ? Take<int8_t>() : Take<int32_t>());
      default: break;
    }
    switch (opcode) {
      case 0xc3: return Transfer(Flow::kReturn);
      case 0xcc: return out_.is_padding = Transfer(Flow::kTrap);
      case 0xe8: return Transfer(Flow::kCall, Take<int32_t>());
      case 0xe9: return Transfer(Flow::kJump, Take<int32_t>());
      case 0xeb: return Transfer(Flow::kJump, Take<int8_t>());
      default: return false;
    }
  }

  // Reads the ModRM byte, and what follows from it.
  void TakeOperands() {
    const unsigned byte = *next_++;
    const unsigned mode = byte >> 6;
    variant_ = byte >> 3 & 7;
    own_ = RegisterOf(variant_, kRegisterBit);
    if (mode == 3) {
      other_ = RegisterOf(byte, kBaseBit);
      return;
    }
    const bool has_sib = (byte & 7) == 4;
    const unsigned base = has_sib ? *next_++ : byte;
    const bool has_base = mode != 0 || (base & 7) != 5;
    const bool has_index = has_sib && RegisterOf(base >> 3, kIndexBit) != kRsp;
    is_relative_to_pc_ = !has_base && !has_sib;
    if (has_base && !has_index) base_ = RegisterOf(base, kBaseBit);
    if (mode == 1) displacement_ = Take<int8_t>();
    if (mode == 2 || !has_base) displacement_ = Take<int32_t>();
  }

  // For an opcode whose second bit says that `own_` is the destination.
  bool BetweenRegisters(Kind kind, unsigned opcode) {
    const bool to_own = (opcode & 2) != 0;
    if (is_wide() && other_ != kNoRegister)
      return to_own ? Emit(kind, own_, other_) : Emit(kind, other_, own_);
    return kind == Kind::kCompare || (to_own ? Clobber(own_) : WriteOther(width()));
  }

  bool WithMemory(Kind kind) { return Emit(kind, own_, base_, displacement_); }

  bool WithConstant(int64_t constant) {
    enum : uint8_t { kAdd = 0, kOr = 1, kSubtract = 5, kCompare = 7 };
    if (variant_ == kCompare || (variant_ == kOr && other_ == kNoRegister && constant == 0))
      return true;
    if ((variant_ != kAdd && variant_ != kSubtract) || !is_wide() || other_ == kNoRegister)
      return WriteOther(width());
    return Emit(Kind::kCopy, other_, other_, variant_ == kAdd ? constant : -constant);
  }

  bool MoveConstant() {
    const int64_t constant = is_wide() ? Take<int32_t>() : Take<uint32_t>();
    if (other_ == kNoRegister) return WriteOther(width());
    return Emit(Kind::kConstant, other_, kNoRegister, constant);
  }

  bool Skip(size_t bytes) {
    next_ += bytes;
    return true;
  }

  bool DecodeWithOperands(unsigned opcode) {
    TakeOperands();
    const bool is_in_memory = other_ == kNoRegister;
    const bool is_tracked = is_wide() && base_ != kNoRegister;
    if ((opcode & ~0xfU) == 0x140) return Clobber(own_);  // cmov
    // clang-format off
    switch (opcode) {
      case 0x01: case 0x03: return BetweenRegisters(Kind::kAdd, opcode);
      case 0x29: case 0x2b: return BetweenRegisters(Kind::kSubtract, opcode);
      case 0x39: case 0x3b: return BetweenRegisters(Kind::kCompare, opcode);
      case 0x89: return is_tracked ? WithMemory(Kind::kStore) : BetweenRegisters(Kind::kCopy, opcode);
      case 0x8b: return is_tracked ? WithMemory(Kind::kLoad) : BetweenRegisters(Kind::kCopy, opcode);
      case 0x8d: return is_in_memory && (is_tracked ? WithMemory(Kind::kCopy) : Clobber(own_));  // lea
      case 0x09: case 0x21: case 0x31: return WriteOther(width());  // or, and, xor
      case 0x0b: case 0x23: case 0x33: return Clobber(own_);
      case 0x63: case 0x1af: case 0x1b6: case 0x1b7: case 0x1be: case 0x1bf:  // imul, movsx, movzx
        return Clobber(own_);
      case 0x38: case 0x3a: case 0x84: case 0x85: return true;  // cmp, test
      case 0x80: return variant_ == 7 && Skip(1);  // cmp
      case 0xf6: return variant_ == 0 && Skip(1);  // test
      case 0x81: return WithConstant(Take<int32_t>());
      case 0x83: return WithConstant(Take<int8_t>());
      case 0x88: return is_in_memory && WriteOther(1);  // mov
      case 0xc6: return variant_ == 0 && is_in_memory && Skip(1) && WriteOther(1);
      case 0xc7: return variant_ == 0 && MoveConstant();
      case 0xc1: return Skip(1) && WriteOther(width());  // Shifts.
      case 0xff:
        if (variant_ == 2) return Transfer(Flow::kIndirectCall);
        if (variant_ == 4) return Transfer(Flow::kIndirectJump);
        return variant_ < 2 && WriteOther(width());  // inc, dec
      case 0x110: case 0x128: case 0x157: return true;  // These write a vector register.
      case 0x111: case 0x129: return !is_in_memory || WriteOther(16);
      case 0x11f: return out_.is_padding = variant_ == 0;  // nop
      default: return false;
    }
    // clang-format on
  }

  const uint8_t* start_;
  const uint8_t* next_;
  Instruction& out_;
  uint8_t rex_ = 0;
  uint8_t variant_ = 0;           // ModRM's middle bits, where they choose an operation.
  Register own_ = kNoRegister;    // The same bits, as a register.
  Register other_ = kNoRegister;  // The other operand, if it is a register.
  Register base_ = kNoRegister;   // Or its base, if it is at that plus a constant.
  bool is_relative_to_pc_ = false;
  int64_t displacement_ = 0;
  int64_t distance_ = 0;
};

}  // namespace

bool DecodeCommon(Bytes code, Instruction& instruction) {
  return code.size() >= CommonDecoder::kMostBytes &&
         CommonDecoder(code.data(), instruction).Decode();
}

}  // namespace cairn::x86_64
