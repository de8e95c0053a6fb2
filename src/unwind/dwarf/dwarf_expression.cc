#include "unwind/dwarf/dwarf_expression.h"

#include <dwarf.h>

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace cairn {
namespace {

constexpr int kMaxOperations = 1000;

// One interpreter serves both evaluation, where every term is a constant, and simplification.
struct Term {
  Formula symbol;  // Undefined for a constant.
  uint64_t constant = 0;

  bool operator==(const Term&) const = default;
};

struct Stopped {
  StackEnd why = StackEnd::kBadExpression;
};

class Environment {
 public:
  virtual ~Environment() = default;
  virtual Term RegisterValue(uint64_t number) const = 0;
  virtual Term Load(const Term& address, uint8_t size) const = 0;
};

uint64_t Constant(const Term& term) {
  if (term.symbol.defined()) throw Stopped();
  return term.constant;
}

uint64_t Arithmetic(uint8_t operation, uint64_t left, uint64_t right) {
  const auto signed_left = static_cast<int64_t>(left);
  const auto signed_right = static_cast<int64_t>(right);
  if ((operation == DW_OP_div || operation == DW_OP_mod) && right == 0) throw Stopped();
  switch (operation) {
    case DW_OP_and: return left & right;
    case DW_OP_or: return left | right;
    case DW_OP_xor: return left ^ right;
    case DW_OP_mul: return left * right;
    case DW_OP_div: return signed_right == -1 ? 0 - left : signed_left / signed_right;
    case DW_OP_mod: return left % right;
    case DW_OP_shl: return right < 64 ? left << right : 0;
    case DW_OP_shr: return right < 64 ? left >> right : 0;
    case DW_OP_shra: return signed_left >> std::min<uint64_t>(right, 63);
    case DW_OP_eq: return left == right ? 1 : 0;
    case DW_OP_ne: return left != right ? 1 : 0;
    case DW_OP_lt: return signed_left < signed_right ? 1 : 0;
    case DW_OP_le: return signed_left <= signed_right ? 1 : 0;
    case DW_OP_gt: return signed_left > signed_right ? 1 : 0;
    case DW_OP_ge: return signed_left >= signed_right ? 1 : 0;
    default: throw Stopped();
  }
}

class Interpreter {
 public:
  Interpreter(std::string_view expression, const Environment& environment)
      : code_(AsBytes(expression), "a DWARF expression"), environment_(environment) {}

  Term Run(const std::optional<Term>& first) {
    if (first) stack_.push_back(*first);
    try {
      for (int count = 0; !code_.done(); ++count) {
        if (count == kMaxOperations) throw Stopped();
        Execute(code_.Read<uint8_t>());
      }
    } catch (const Error&) {
      throw Stopped();
    }
    return Pop();
  }

 private:
  Term& FromTop(size_t depth) {
    if (depth >= stack_.size()) throw Stopped();
    return stack_[stack_.size() - 1 - depth];
  }

  Term Pop() {
    const Term top = FromTop(0);
    stack_.pop_back();
    return top;
  }

  void Push(uint64_t constant) { stack_.push_back({.constant = constant}); }
  void Pick(size_t depth) { stack_.push_back(Term(FromTop(depth))); }

  void PushRegister(uint64_t number) {
    stack_.push_back(environment_.RegisterValue(number));
    FromTop(0).constant += code_.Sleb();
  }

  void Add() {
    if (FromTop(0).symbol.defined()) std::swap(FromTop(0), FromTop(1));
    const uint64_t addend = Constant(Pop());
    FromTop(0).constant += addend;
  }

  void Jump(bool taken) {
    const auto distance = code_.Read<int16_t>();
    if (taken) code_.Seek(code_.offset() + distance);
  }

  void Execute(uint8_t operation) {
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
      Push(operation - DW_OP_lit0);
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
      PushRegister(operation - DW_OP_breg0);
    } else if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31) {
      stack_.push_back(environment_.RegisterValue(operation - DW_OP_reg0));
    } else {
      ExecuteNamed(operation);
    }
  }

  void ExecuteNamed(uint8_t operation) {
    switch (operation) {
      case DW_OP_nop: break;
      case DW_OP_const1u: Push(code_.Read<uint8_t>()); break;
      case DW_OP_const1s: Push(code_.Read<int8_t>()); break;
      case DW_OP_const2u: Push(code_.Read<uint16_t>()); break;
      case DW_OP_const2s: Push(code_.Read<int16_t>()); break;
      case DW_OP_const4u: Push(code_.Read<uint32_t>()); break;
      case DW_OP_const4s: Push(code_.Read<int32_t>()); break;
      case DW_OP_addr:
      case DW_OP_const8u:
      case DW_OP_const8s: Push(code_.Read<uint64_t>()); break;
      case DW_OP_constu: Push(code_.Uleb()); break;
      case DW_OP_consts: Push(code_.Sleb()); break;
      case DW_OP_regx: stack_.push_back(environment_.RegisterValue(code_.Uleb())); break;
      case DW_OP_bregx: PushRegister(code_.Uleb()); break;
      case DW_OP_dup: Pick(0); break;
      case DW_OP_over: Pick(1); break;
      case DW_OP_pick: Pick(code_.Read<uint8_t>()); break;
      case DW_OP_drop: Pop(); break;
      case DW_OP_swap: std::swap(FromTop(0), FromTop(1)); break;
      case DW_OP_rot:
        std::swap(FromTop(0), FromTop(1));
        std::swap(FromTop(1), FromTop(2));
        break;
      case DW_OP_deref: stack_.push_back(environment_.Load(Pop(), sizeof(uint64_t))); break;
      case DW_OP_deref_size:
        stack_.push_back(environment_.Load(Pop(), code_.Read<uint8_t>()));
        break;
      case DW_OP_abs: {
        const uint64_t value = Constant(Pop());
        Push(static_cast<int64_t>(value) < 0 ? 0 - value : value);
        break;
      }
      case DW_OP_neg: Push(0 - Constant(Pop())); break;
      case DW_OP_not: Push(~Constant(Pop())); break;
      case DW_OP_plus: Add(); break;
      case DW_OP_plus_uconst: FromTop(0).constant += code_.Uleb(); break;
      case DW_OP_minus:
        Push(0 - Constant(Pop()));
        Add();
        break;
      case DW_OP_skip: Jump(true); break;
      case DW_OP_bra: Jump(Constant(Pop()) != 0); break;
      default: {
        const uint64_t right = Constant(Pop());
        Push(Arithmetic(operation, Constant(Pop()), right));
      }
    }
  }

  ByteReader code_;
  const Environment& environment_;
  absl::InlinedVector<Term, 8> stack_;
};

class LiveEnvironment : public Environment {
 public:
  LiveEnvironment(const Registers& registers, const Memory& memory)
      : registers_(registers), memory_(memory) {}

  Term RegisterValue(uint64_t number) const override {
    const std::optional<uint64_t> value = registers_.Get(number);
    if (!value) throw Stopped{StackEnd::kUnknownRegister};
    return {.constant = *value};
  }

  Term Load(const Term& address, uint8_t size) const override {
    if (size == 0 || size > sizeof(uint64_t)) throw Stopped();
    const ProcessAddress where(address.constant);
    const std::optional<uint64_t> word = memory_.ReadWord(where);
    if (!word) throw Stopped{memory_.WhyUnreadable(where)};
    return {.constant = *word & (UINT64_MAX >> (64 - 8 * size))};
  }

 private:
  const Registers& registers_;
  const Memory& memory_;
};

class SymbolicEnvironment : public Environment {
 public:
  explicit SymbolicEnvironment(std::optional<KnownPc> pc) : pc_(pc) {}

  Term RegisterValue(uint64_t number) const override {
    if (pc_ && number == pc_->number) return {.constant = pc_->value.value};
    if (number >= kMaxRegisters) throw Stopped();
    return {Formula::Value(number)};
  }

  Term Load(const Term& address, uint8_t size) const override {
    if (size != sizeof(uint64_t) || address.symbol.kind != Formula::Kind::kValue) throw Stopped();
    return {Formula::Load(address.symbol.base, static_cast<int64_t>(address.constant))};
  }

 private:
  std::optional<KnownPc> pc_;
};

// Lets the result of the first load pass for a register.
class LinkedEnvironment : public SymbolicEnvironment {
 public:
  static constexpr Register kLoaded = kMaxRegisters;

  explicit LinkedEnvironment(Formula& first) : SymbolicEnvironment(std::nullopt), first_(first) {}

  Term Load(const Term& address, uint8_t size) const override {
    const Term loaded = SymbolicEnvironment::Load(address, size);
    if (first_.defined()) return loaded;
    first_ = loaded.symbol;
    return {Formula::Value(kLoaded)};
  }

 private:
  Formula& first_;
};

Term Run(const Formula& formula, const Environment& environment, const std::optional<Term>& cfa) {
  const Term result = Interpreter(formula.expression, environment).Run(cfa);
  return formula.kind == Formula::Kind::kLoadExpression ? environment.Load(result, sizeof(uint64_t))
                                                        : result;
}

}  // namespace

Evaluated Evaluate(const Formula& formula, const Registers& registers, const Memory& memory,
                   std::optional<uint64_t> cfa) {
  if (formula.IsExpression()) {
    try {
      const auto first = cfa ? std::optional(Term{.constant = *cfa}) : std::nullopt;
      return {Run(formula, LiveEnvironment(registers, memory), first).constant};
    } catch (const Stopped& stopped) {
      return {.failure = stopped.why};
    }
  }
  const std::optional<uint64_t> base = formula.base == kCfa ? cfa : registers.Get(formula.base);
  if (!base || !formula.defined()) return {.failure = StackEnd::kUnknownRegister};
  const ProcessAddress sum(*base + formula.offset);
  if (formula.kind == Formula::Kind::kValue) return {sum.value};
  const std::optional<uint64_t> word = memory.ReadWord(sum);
  if (!word) return {.failure = memory.WhyUnreadable(sum)};
  return {*word + formula.addend};
}

std::optional<TwoLoads> AsTwoLoads(const Formula& cfa) {
  if (!cfa.IsExpression()) return std::nullopt;
  try {
    Formula first;
    auto [second, sum] = Run(cfa, LinkedEnvironment(first), std::nullopt);
    if (second.kind != Formula::Kind::kLoad || second.base != LinkedEnvironment::kLoaded ||
        !std::in_range<int32_t>(static_cast<int64_t>(sum))) {
      return std::nullopt;
    }
    second.addend = static_cast<int32_t>(sum);
    return TwoLoads{first, second};
  } catch (const Stopped&) {
    return std::nullopt;
  }
}

Formula Simplify(const Formula& formula, bool is_cfa, std::optional<KnownPc> pc) {
  if (!formula.IsExpression()) return formula;
  try {
    const auto first = is_cfa ? std::nullopt : std::optional(Term{Formula::Value(kCfa)});
    const Term term = Run(formula, SymbolicEnvironment(pc), first);
    if (pc) {
      // Only the place within a page is the same wherever the module is loaded.
      pc->value.value ^= ~(kPageBytes - 1);
      if (Run(formula, SymbolicEnvironment(pc), first) != term) return formula;
    }
    const auto sum = static_cast<int64_t>(term.constant);
    if (term.symbol.kind == Formula::Kind::kValue) return Formula::Value(term.symbol.base, sum);
    if (term.symbol.kind == Formula::Kind::kLoad && std::in_range<int32_t>(sum)) {
      return Formula::Load(term.symbol.base, term.symbol.offset, static_cast<int32_t>(sum));
    }
    return formula;
  } catch (const Stopped&) {
    return formula;
  }
}

}  // namespace cairn
