#include "shim/filter_program.h"

#include <cstdint>
#include <cstring>
#include <optional>

namespace cairn::heap {
namespace {

std::optional<uint32_t> Calculate(uint16_t operation, uint32_t left, uint32_t right) {
  switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right != 0 ? std::optional(left / right) : std::nullopt;
    case BPF_AND: return left & right;
    case BPF_OR: return left | right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << right % 32;
    case BPF_RSH: return left >> right % 32;
    case BPF_NEG: return -left;
    default: return std::nullopt;
  }
}

uint32_t JumpLength(const sock_filter& jump, uint32_t left, uint32_t right) {
  switch (BPF_OP(jump.code)) {
    case BPF_JA: return jump.k;
    case BPF_JEQ: return left == right ? jump.jt : jump.jf;
    case BPF_JGT: return left > right ? jump.jt : jump.jf;
    case BPF_JGE: return left >= right ? jump.jt : jump.jf;
    case BPF_JSET: return (left & right) != 0 ? jump.jt : jump.jf;
    default: return UINT32_MAX;
  }
}

std::optional<uint32_t> Load(const sock_filter& load, const seccomp_data& call,
                             const uint32_t* memory) {
  uint32_t word = 0;
  switch (BPF_MODE(load.code)) {
    case BPF_IMM: return load.k;
    case BPF_LEN: return sizeof call;
    case BPF_MEM: return memory[load.k % BPF_MEMWORDS];
    case BPF_ABS:
      if (load.k > sizeof call - sizeof word) return std::nullopt;
      std::memcpy(&word, reinterpret_cast<const char*>(&call) + load.k, sizeof word);
      return word;
    default: return std::nullopt;
  }
}

}  // namespace

bool Allows(std::span<const sock_filter> program, const seccomp_data& call) {
  std::optional<uint32_t> a = 0;
  std::optional<uint32_t> x = 0;
  uint32_t memory[BPF_MEMWORDS] = {};
  for (uint64_t at = 0; at < program.size() && a && x; ++at) {
    const sock_filter& step = program[at];
    const uint32_t operand = BPF_SRC(step.code) == BPF_X ? *x : step.k;
    switch (BPF_CLASS(step.code)) {
      case BPF_LD: a = Load(step, call, memory); break;
      case BPF_LDX: x = Load(step, call, memory); break;
      case BPF_ST: memory[step.k % BPF_MEMWORDS] = *a; break;
      case BPF_STX: memory[step.k % BPF_MEMWORDS] = *x; break;
      case BPF_ALU: a = Calculate(BPF_OP(step.code), *a, operand); break;
      case BPF_JMP: at += JumpLength(step, *a, operand); break;
      case BPF_MISC: a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x; break;
      default: {
        const uint32_t result = BPF_RVAL(step.code) == BPF_A ? *a : step.k;
        const uint32_t action = result & SECCOMP_RET_ACTION_FULL;
        return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
      }
    }
  }
  return false;
}

}  // namespace cairn::heap
