#include "unwind/dwarf/cfi_program.h"

#include <dwarf.h>

#include <vector>

namespace cairn {
namespace {

constexpr size_t kMaxRememberedStates = 256;
constexpr uint8_t kOperandBits = 0x3f;

class CfiMachine {
 public:
  CfiMachine(const Fde& fde, const Architecture& architecture, ModuleRange wanted, RowVisitor visit)
      : fde_(fde),
        architecture_(architecture),
        wanted_(wanted.Within(fde.range)),
        visit_(visit),
        location_(fde.range.start) {
    rule_.source = FrameSource::kCfi;
    rule_.signal_frame = fde.cie.signal_frame;
    KeepValue(fde.cie.return_column);
  }

  void Run() {
    Execute(fde_.cie.instructions);
    initial_ = rule_;
    Execute(fde_.instructions);
    AdvanceTo(fde_.range.end);
  }

 private:
  void Execute(Bytes instructions) {
    ByteReader code(instructions, "the unwind instructions");
    while (!code.done() && location_ < wanted_.end) {
      const auto operation = code.Read<uint8_t>();
      const uint8_t operand = operation & kOperandBits;
      switch (operation & ~kOperandBits) {
        case DW_CFA_advance_loc: Advance(operand); break;
        case DW_CFA_offset: Set(operand, Formula::Load(kCfa, Scaled(code.Uleb()))); break;
        case DW_CFA_restore: Restore(operand); break;
        default: ExecuteExtended(operation, code);
      }
    }
  }

  void ExecuteExtended(uint8_t operation, ByteReader& code) {
    switch (operation) {
      case DW_CFA_nop:
      // On aarch64 this says that the return address is signed; signatures are always stripped.
      case DW_CFA_GNU_window_save: break;
      case DW_CFA_GNU_args_size: code.Uleb(); break;
      case DW_CFA_advance_loc1: Advance(code.Read<uint8_t>()); break;
      case DW_CFA_advance_loc2: Advance(code.Read<uint16_t>()); break;
      case DW_CFA_advance_loc4: Advance(code.Read<uint32_t>()); break;
      case DW_CFA_set_loc:
        AdvanceTo(ModuleAddress(
            ReadEncodedPointer(code, fde_.cie.pointer_encoding, fde_.instructions_address)));
        break;
      case DW_CFA_remember_state:
        if (remembered_.size() == kMaxRememberedStates) code.Reject("too many remembered states");
        remembered_.emplace_back(rule_, cfa_offset_);
        break;
      case DW_CFA_restore_state:
        if (remembered_.empty()) code.Reject("no state was remembered");
        std::tie(rule_, cfa_offset_) = std::move(remembered_.back());
        remembered_.pop_back();
        break;
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf: {
        const Register base = ReadBase(code);
        cfa_offset_ = operation == DW_CFA_def_cfa ? Signed(code.Uleb()) : Scaled(code.Sleb());
        rule_.cfa = Formula::Value(base, cfa_offset_);
        break;
      }
      case DW_CFA_def_cfa_register: rule_.cfa = Formula::Value(ReadBase(code), cfa_offset_); break;
      case DW_CFA_def_cfa_offset: SetCfaOffset(Signed(code.Uleb())); break;
      case DW_CFA_def_cfa_offset_sf: SetCfaOffset(Scaled(code.Sleb())); break;
      case DW_CFA_def_cfa_expression:
        rule_.cfa = ReadExpression(Formula::Kind::kExpression, code);
        break;
      default: ExecuteForRegister(operation, code.Uleb(), code);
    }
  }

  void ExecuteForRegister(uint8_t operation, uint64_t number, ByteReader& code) {
    switch (operation) {
      case DW_CFA_undefined: Set(number, {}); break;
      case DW_CFA_same_value: KeepValue(number); break;
      case DW_CFA_restore_extended: Restore(number); break;
      case DW_CFA_register: Set(number, Formula::Value(ReadBase(code))); break;
      case DW_CFA_offset_extended: Set(number, Formula::Load(kCfa, Scaled(code.Uleb()))); break;
      case DW_CFA_offset_extended_sf: Set(number, Formula::Load(kCfa, Scaled(code.Sleb()))); break;
      case DW_CFA_GNU_negative_offset_extended:
        Set(number, Formula::Load(kCfa, Scaled(0 - code.Uleb())));
        break;
      case DW_CFA_val_offset: Set(number, Formula::Value(kCfa, Scaled(code.Uleb()))); break;
      case DW_CFA_val_offset_sf: Set(number, Formula::Value(kCfa, Scaled(code.Sleb()))); break;
      case DW_CFA_expression:
        Set(number, ReadExpression(Formula::Kind::kLoadExpression, code));
        break;
      case DW_CFA_val_expression:
        Set(number, ReadExpression(Formula::Kind::kExpression, code));
        break;
      default: code.Reject("unknown instruction");
    }
  }

  static int64_t Signed(uint64_t value) { return static_cast<int64_t>(value); }
  int64_t Scaled(uint64_t factor) const { return Signed(factor * fde_.cie.data_alignment); }

  // A vector register is never known, like the number that stands for it here.
  static Register ReadBase(ByteReader& code) {
    return static_cast<Register>(std::min<uint64_t>(code.Uleb(), kMaxRegisters));
  }

  static Formula ReadExpression(Formula::Kind kind, ByteReader& code) {
    return {.kind = kind, .expression = AsText(code.Take(code.Uleb()))};
  }

  void SetCfaOffset(int64_t offset) {
    cfa_offset_ = offset;
    if (rule_.cfa.kind == Formula::Kind::kValue) rule_.cfa.offset = offset;
  }

  void Set(uint64_t number, const Formula& formula) {
    if (number == fde_.cie.return_column) {
      rule_.return_address = formula;
    } else if (number < architecture_.pc) {
      rule_.Save(number, formula);
    }
  }

  void KeepValue(uint64_t number) {
    if (number == fde_.cie.return_column) {
      rule_.return_address = Formula::Value(std::min<uint64_t>(number, kMaxRegisters));
    } else if (number < architecture_.pc) {
      rule_.Keep(number);
    }
  }

  void Restore(uint64_t number) {
    if (number == fde_.cie.return_column) {
      rule_.return_address = initial_.return_address;
    } else if (number < architecture_.pc) {
      rule_.Keep(number);
      rule_.lost |= initial_.lost & Bit(number);
      if (const Formula* formula = initial_.Find(number)) rule_.Save(number, *formula);
    }
  }

  void Advance(uint64_t units) { AdvanceTo(location_ + units * fde_.cie.code_alignment); }

  void AdvanceTo(ModuleAddress next) {
    const ModuleRange row = ModuleRange{location_, next}.Within(fde_.range);
    location_ = std::max(location_, next);
    const bool says_something = rule_.cfa.defined() || rule_.IsRoot();
    if (row.start < wanted_.end && wanted_.start < row.end && !row.empty() && says_something) {
      visit_(row, rule_);
    }
  }

  const Fde& fde_;
  const Architecture& architecture_;
  ModuleRange wanted_;
  RowVisitor visit_;
  ModuleAddress location_;
  Rule rule_;
  Rule initial_;
  // Outlives an expression for the CFA, as it does in libgcc; assembly relies on that.
  int64_t cfa_offset_ = 0;
  std::vector<std::pair<Rule, int64_t>> remembered_;
};

}  // namespace

void RunCfiProgram(const Fde& fde, const Architecture& architecture, ModuleRange wanted,
                   RowVisitor visit) {
  if (fde.range.Overlaps(wanted)) CfiMachine(fde, architecture, wanted, visit).Run();
}

}  // namespace cairn
