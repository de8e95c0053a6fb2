#include "unwind/rule.h"

#include <algorithm>

namespace cairn {
namespace {

auto Position(auto& saved, Register number) {
  return std::ranges::lower_bound(saved, number, {}, &std::pair<Register, Formula>::first);
}

}  // namespace

const Formula* Rule::Find(Register number) const {
  const auto* found = Position(saved, number);
  return found != saved.end() && found->first == number ? &found->second : nullptr;
}

void Rule::Save(Register number, const Formula& formula) {
  Keep(number);
  if (formula.defined()) {
    saved.emplace(Position(saved, number), number, formula);
  } else {
    lost |= Bit(number);
  }
}

void Rule::Keep(Register number) {
  lost &= ~Bit(number);
  if (Find(number) != nullptr) saved.erase(Position(saved, number));
}

}  // namespace cairn
