#include "unwind/fast/compact_rule.h"

#include <utility>

#include "unwind/code/audit.h"
#include "unwind/dwarf/dwarf_expression.h"
#include "unwind/walk/throwing_frames.h"

namespace cairn {
namespace {

bool IsSlot(const Formula& formula, const Rule& rule) {
  return formula.kind == Formula::Kind::kLoad && formula.addend == 0 &&
         (formula.base == kCfa || (formula.base == rule.cfa.base && !rule.cfa.IsExpression())) &&
         std::in_range<int16_t>(formula.offset) && formula.offset != CAIRN_FAST_NO_SLOT;
}

int16_t SlotOf(const Formula* formula, const Rule& rule, uint8_t from_base, uint8_t& flags) {
  if (formula == nullptr || !IsSlot(*formula, rule)) return CAIRN_FAST_NO_SLOT;
  if (formula->base != kCfa) flags |= from_base;
  return static_cast<int16_t>(formula->offset);
}

}  // namespace

std::optional<cairn_fast_rule> Compact(const Rule& rule, const Architecture& architecture) {
  static_assert(static_cast<size_t>(FrameSource::kRuntime) <= CAIRN_FRAME_HAS_RECORD >>
                CAIRN_FRAME_SOURCE_SHIFT);
  const uint64_t facts = CAIRN_FRAME_HAS_FACTS | (rule.IsRoot() ? CAIRN_FRAME_IS_ROOT : 0) |
                         (rule.signal_frame ? CAIRN_FRAME_IS_SIGNAL : 0) |
                         (architecture.HasFrameRecord(rule) ? CAIRN_FRAME_HAS_RECORD : 0);
  cairn_fast_rule compact{.frame_bits = static_cast<uint8_t>(facts >> CAIRN_FRAME_SOURCE_SHIFT |
                                                             static_cast<uint8_t>(rule.source))};
  if (rule.IsRoot()) {
    compact.kind = CAIRN_FAST_ROOT;
    return compact;
  }
  if (CanInstallContext(rule, architecture) || code::UnderstatesFrame(rule, architecture))
    return std::nullopt;
  const std::optional<TwoLoads> linked = AsTwoLoads(rule.cfa);
  const Formula cfa =
      linked ? Formula::Load(linked->first.base, linked->first.offset, linked->second.addend)
             : rule.cfa;
  const Formula* sp = rule.Find(architecture.sp);
  if (cfa.IsExpression() || cfa.base >= CAIRN_FAST_REGISTERS ||
      (sp != nullptr && *sp != rule.cfa) || !std::in_range<int32_t>(cfa.offset) ||
      !std::in_range<int16_t>(cfa.addend)) {
    return std::nullopt;
  }
  compact.kind = CAIRN_FAST_STEP;
  compact.base = cfa.base;
  compact.cfa_offset = static_cast<int32_t>(cfa.offset);
  compact.cfa_addend = static_cast<int16_t>(cfa.addend);
  if (cfa.kind == Formula::Kind::kLoad) compact.flags |= CAIRN_FAST_LOAD_CFA;
  if (rule.signal_frame) compact.flags |= CAIRN_FAST_SIGNAL;

  const Formula& pc = rule.return_address;
  if (IsSlot(pc, rule)) {
    compact.return_slot = SlotOf(&pc, rule, CAIRN_FAST_RETURN_FROM_BASE, compact.flags);
  } else if (pc == Formula::Value(pc.base) && pc.base < CAIRN_FAST_REGISTERS) {
    compact.flags |= CAIRN_FAST_RETURN_IN_REGISTER;
    compact.return_slot = pc.base;
  } else {
    return std::nullopt;
  }

  RegisterSet changed = rule.lost;
  for (const auto& [number, formula] : rule.saved) changed |= Bit(number);
  compact.changed = static_cast<uint32_t>(changed & ~Bit(architecture.sp));
  compact.fp_slot =
      SlotOf(rule.Find(architecture.fp), rule, CAIRN_FAST_FP_FROM_BASE, compact.flags);
  compact.second_slot =
      SlotOf(rule.Find(architecture.second_base), rule, CAIRN_FAST_SECOND_FROM_BASE, compact.flags);
  if (linked) {
    if (!std::in_range<int16_t>(linked->second.offset)) return std::nullopt;
    compact.flags |= CAIRN_FAST_LOAD_TWICE;
    compact.second_slot = static_cast<int16_t>(linked->second.offset);
  }
  if (compact.base == architecture.sp && compact.flags == 0) compact.kind = CAIRN_FAST_PLAIN_STEP;
  if (rule.is_root_under_null) compact.kind = CAIRN_FAST_ROOT_UNDER_NULL;
  return compact;
}

}  // namespace cairn
