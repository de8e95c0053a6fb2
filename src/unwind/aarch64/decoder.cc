// Decodes only what unwinding needs: flow, and what becomes of whole registers and of memory.
// The groups and field positions are those of the Arm Architecture Reference Manual, chapter C4.
#include "unwind/aarch64/decoder.h"

#include "unwind/aarch64/registers.h"

namespace cairn::aarch64 {
namespace {

using Kind = Effect::Kind;

constexpr uint8_t kWord = sizeof(uint64_t);

class Translator {
 public:
  Translator(uint32_t word, uint32_t following, Instruction& out)
      : word_(word), following_(following), out_(out) {}

  // Returns false for an encoding that is not allocated.
  bool Translate() {
    switch (Field(25, 4)) {
      case 0b0000: return Field(31) != 0;  // Matrix instructions, or else zeros.
      case 0b0001:
      case 0b0011: return false;
      case 0b0010: return Scalable();
      case 0b1000:
      case 0b1001: return WithImmediate();
      case 0b1010:
      case 0b1011: return BranchOrSystem();
      case 0b0101:
      case 0b1101: return WithRegisters();
      case 0b0111:
      case 0b1111: return Vector();
      default: return LoadOrStore();
    }
  }

 private:
  uint32_t Field(int low, int width = 1) const { return word_ >> low & ((1U << width) - 1); }
  int64_t Signed(int low, int width) const {
    return static_cast<int32_t>(word_ << (32 - low - width)) >> (32 - width);
  }
  bool Is(uint32_t mask, uint32_t value) const { return (word_ & mask) == value; }
  bool IsWide() const { return Field(31) != 0; }
  // Number 31 is sp in some places, and the zero register in the others.
  Register OrSp(int low) const { return Field(low, 5); }
  Register OrZero(int low) const { return OrSp(low) == kSp ? kNoRegister : OrSp(low); }

  bool Emit(Kind kind, Register target, Register base, int64_t offset = 0, uint8_t size = kWord) {
    if (target != kNoRegister || kind == Kind::kStore) {
      out_.effects.push_back({kind, target, base, size, offset});
    }
    return true;
  }

  bool Clobber(Register number) {
    if (number != kNoRegister) out_.clobbered |= Bit(number);
    return true;
  }

  bool Go(Flow flow, int64_t instructions = 0) {
    out_.flow = flow;
    if (flow == Flow::kCall || out_.JumpsDirectly()) {
      out_.target = out_.range.start + instructions * kInstructionBytes;
    }
    return Clobber(out_.IsCall() ? Register{kLink} : kNoRegister);
  }

  bool BranchOrSystem() {
    if (Is(0x7c000000, 0x14000000)) return Go(IsWide() ? Flow::kCall : Flow::kJump, Signed(0, 26));
    if (Is(0x7e000000, 0x36000000)) return Go(Flow::kBranch, Signed(5, 14));
    if (Is(0x7e000000, 0x34000000)) return Branch(Field(24));
    if (Is(0xff000000, 0x54000000)) return Branch(Field(0, 4));
    if (Is(0xfe1f0000, 0xd61f0000)) {
      const uint32_t operation = Field(21, 3);
      const bool through_link = OrSp(5) == kLink || Field(11) != 0;
      if (operation == 1) return Go(Flow::kIndirectCall);
      if (operation == 0) out_.jumps_through = OrZero(5);
      if (operation != 2) return operation == 0 && Go(Flow::kIndirectJump);
      // A return through another register is taken as a move to the link register, and a return.
      if (!through_link && OrZero(5) != kNoRegister) Emit(Kind::kCopy, kLink, OrSp(5));
      return Go(Flow::kReturn);
    }
    if (Is(0xffe0001f, 0xd4000001)) return (out_.is_system_call = true) && Clobber(0);
    if (Is(0xff80001f, 0xd4000000)) return Go(Flow::kTrap);
    out_.is_padding = word_ == 0xd503201f;
    return Is(0xffc00000, 0xd5000000) && Clobber(Field(21) != 0 ? OrZero(0) : kNoRegister);
  }

  bool Branch(uint32_t condition) {
    if (condition == 0) out_.condition = Instruction::Condition::kEqual;
    if (condition == 1) out_.condition = Instruction::Condition::kNotEqual;
    return Go(Flow::kBranch, Signed(5, 19));
  }

  bool WithImmediate() {
    switch (Field(23, 3)) {
      case 0b000:
      case 0b001: return FormAddress();
      case 0b010: {
        const Register target = Field(29) != 0 ? OrZero(0) : OrSp(0);
        const int64_t amount = int64_t{Field(10, 12)} << 12 * Field(22);
        if (!IsWide()) return Clobber(target);
        return Emit(Kind::kCopy, target, OrSp(5), Field(30) != 0 ? -amount : amount);
      }
      case 0b011: return Clobber(Field(22) != 0 ? OrZero(0) : OrSp(0));
      case 0b100: return Clobber(Field(29, 2) == 3 ? OrZero(0) : OrSp(0));
      case 0b101: {
        const uint64_t bits = uint64_t{Field(5, 16)} << 16 * Field(21, 2);
        const uint64_t value = Field(30) != 0 ? bits : ~bits & (IsWide() ? UINT64_MAX : UINT32_MAX);
        if (Field(29) != 0) return Field(30) != 0 && Clobber(OrZero(0));
        return Emit(Kind::kConstant, OrZero(0), kNoRegister, static_cast<int64_t>(value));
      }
      default: return Clobber(OrZero(0));
    }
  }

  // An address that `adrp` begins is complete if `add` follows.
  bool FormAddress() {
    const int64_t distance = Signed(5, 19) * 4 + Field(29, 2);
    if (!IsWide()) {
      out_.reference = out_.range.start + distance;
    } else if ((following_ & 0xffc003e0) == (0x91000000 | OrSp(0) << 5)) {
      out_.reference = ModuleAddress((out_.range.start.value / kPageBytes + distance) * kPageBytes +
                                     (following_ >> 10 & 0xfff));
    }
    return Clobber(OrZero(0));
  }

  bool WithRegisters() {
    if (Is(0xffe0ffe0, 0xaa0003e0) && OrZero(16) != kNoRegister) {
      return Emit(Kind::kCopy, OrZero(0), OrZero(16));
    }
    if (Is(0x1f000000, 0x0b000000)) return AddOrSubtract();
    const bool sets_only_flags =
        Is(0x1fe00000, 0x1a400000) || (Is(0x1fe00000, 0x1a000000) && Field(10, 6) != 0);
    if (Is(0xffe0fc00, 0x9ac01000)) return Clobber(OrSp(0));  // irg
    return Clobber(sets_only_flags ? kNoRegister : OrZero(0));
  }

  // The number of the pc serves as a scratch register, since no effect tracks it.
  bool AddOrSubtract() {
    const bool extended = Field(21) != 0;
    const Register target = extended && Field(29) == 0 ? OrSp(0) : OrZero(0);
    const Register left = extended ? OrSp(5) : OrZero(5);
    const Register right = OrZero(16);
    const bool plain = extended ? Field(10, 5) == 0b11000 : Field(10, 6) == 0;
    if (!IsWide() || !plain || left == kNoRegister || right == kNoRegister) return Clobber(target);
    const bool subtracts = Field(30) != 0;
    if (target == kNoRegister) return !subtracts || Emit(Kind::kCompare, left, right);
    Emit(Kind::kCopy, kPc, left);
    Emit(subtracts ? Kind::kSubtract : Kind::kAdd, kPc, right);
    return Emit(Kind::kCopy, target, kPc);
  }

  bool Vector() {
    // Of the conversions and moves, these go to a general register.
    constexpr uint32_t kToGeneral = 0b0111'0011;
    const bool converts = Is(0x5f20fc00, 0x1e200000) || Is(0x5f200000, 0x1e000000);
    const bool extracts = Is(0xbfe0ec00, 0x0e002c00);
    return Clobber(extracts || (converts && (kToGeneral >> Field(16, 3) & 1) != 0) ? OrZero(0)
                                                                                   : kNoRegister);
  }

  bool Scalable() {
    if (Is(0xffa0f000, 0x04205000)) return Clobber(OrSp(0));  // addvl, addpl
    const bool counts = Is(0xfffff000, 0x04bf5000) || Is(0xff20e000, 0x0420e000) ||
                        Is(0xff38c000, 0x25208000) || Is(0xff38f800, 0x25288800);
    const bool extracts = Is(0xff2ee000, 0x0520a000);
    return Clobber(counts || extracts ? OrZero(0) : kNoRegister);
  }

  // One register to or from memory. `number` is kNoRegister for a vector.
  void Access(bool load, Register number, Register base, int64_t offset, uint8_t size) {
    const Register whole = size == kWord ? number : kNoRegister;
    if (!load) {
      Emit(Kind::kStore, whole, base, offset, size);
    } else if (whole != kNoRegister) {
      Emit(Kind::kLoad, whole, base, offset);
    } else {
      Clobber(number);
    }
  }

  Register Data(int low) const { return Field(26) != 0 ? kNoRegister : OrZero(low); }

  bool Pair() {
    const uint32_t kind = Field(30, 2);
    if (kind == 3) return false;
    const bool load = Field(22) != 0;
    const bool with_tag = Field(26) == 0 && kind == 1 && !load;
    const uint8_t size = Field(26) != 0 ? 4 << kind : (kind == 2 || with_tag ? kWord : 4);
    const int64_t offset = Signed(15, 7) * (with_tag ? 16 : size);
    const int64_t at = Field(23, 2) == 1 ? 0 : offset;
    Register base = OrSp(5);
    if (load && Data(0) == base) Emit(Kind::kCopy, kPc, std::exchange(base, kPc));
    Access(load, Data(0), base, at, size);
    Access(load, Data(10), base, at + size, size);
    return Field(23) == 0 || Emit(Kind::kCopy, OrSp(5), OrSp(5), offset);
  }

  bool Single() {
    const bool vector = Field(26) != 0;
    const uint8_t size = vector && Field(23) != 0 ? 16 : 1 << Field(30, 2);
    const bool load = vector ? Field(22) != 0 : Field(22, 2) != 0;
    const bool unscaled = Field(24) == 0;
    if (unscaled && Field(21) != 0 && Field(10, 2) != 0b10) {  // Atomic, or authenticated.
      if (Field(10, 2) == 0b11) Clobber(OrSp(5));
      return !vector && Clobber(OrZero(0));
    }
    if (!vector && Field(30, 2) == 3 && Field(23) != 0) return Field(22) == 0;  // A prefetch.
    if (unscaled && Field(21) != 0) return Clobber(load ? Data(0) : kNoRegister);
    const int64_t offset = unscaled ? Signed(12, 9) : Field(10, 12) * size;
    Access(load, Data(0), OrSp(5), unscaled && Field(10, 2) == 1 ? 0 : offset, size);
    return !unscaled || Field(10) == 0 || Emit(Kind::kCopy, OrSp(5), OrSp(5), offset);
  }

  bool Exclusive() {
    const bool paired = Field(21) != 0;
    if (paired && (Field(23) != 0 || !IsWide())) {  // Compare and swap.
      if (Field(23) == 0 && OrSp(16) + 1 < kSp) Clobber(OrSp(16) + 1);
      return Clobber(OrZero(16));
    }
    if (Field(22) == 0) return Clobber(Field(23) == 0 ? OrZero(16) : kNoRegister);
    return Clobber(OrZero(0)) && Clobber(paired ? OrZero(10) : kNoRegister);
  }

  bool LoadOrStore() {
    if (Is(0x3a000000, 0x28000000)) return Pair();
    if (Is(0x3a000000, 0x38000000)) return Single();
    if (Is(0x3f000000, 0x08000000)) return Exclusive();
    if (Is(0xbe000000, 0x0c000000)) return Clobber(Field(23) != 0 ? OrSp(5) : kNoRegister);
    if (Is(0x3b000000, 0x18000000)) return Clobber(Field(30, 2) == 3 ? kNoRegister : Data(0));
    if (Is(0xff200000, 0xd9200000)) {  // Memory tags.
      if (Field(10, 2) == 0) return Clobber(Field(22) != 0 ? OrZero(0) : kNoRegister);
      return Field(10) == 0 || Emit(Kind::kCopy, OrSp(5), OrSp(5), Signed(12, 9) * 16);
    }
    if (Is(0x3b200c00, 0x19000400)) {  // Copies and fills.
      return Clobber(OrZero(0)) && Clobber(OrZero(5)) &&
             Clobber(Field(22, 2) != 3 ? OrZero(16) : kNoRegister);
    }
    return Is(0x3b000000, 0x19000000) && Clobber(Field(22, 2) != 0 ? Data(0) : kNoRegister);
  }

  uint32_t word_;
  uint32_t following_;
  Instruction& out_;
};

}  // namespace

std::optional<Instruction> Decode(Bytes code, ModuleAddress address) {
  if (code.size() < kInstructionBytes || address.value % kInstructionBytes != 0)
    return std::nullopt;
  ByteReader in(code, "an instruction");
  const auto word = in.Read<uint32_t>();
  const uint32_t following = in.remaining() >= kInstructionBytes ? in.Read<uint32_t>() : 0;
  Instruction instruction{.range = {address, address + kInstructionBytes}};
  if (!Translator(word, following, instruction).Translate()) return std::nullopt;
  return instruction;
}

}  // namespace cairn::aarch64
