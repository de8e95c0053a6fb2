#include "audit/prologue_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <map>

#include "unwind/code/audit.h"
#include "unwind/pdata/function_rules.h"

namespace cairn {
namespace {

using pdata::Step;
using pdata::UnwindCode;

constexpr int64_t kWord = 8;
constexpr int64_t kXmm = 16;
constexpr int64_t kMaxFrameOffset = 240;
constexpr int kFirstPreservedXmm = 6;
constexpr int kXmmCount = 16;
constexpr uint64_t kMaxPrologueBytes = 255;

// Follows the straight code at a function's start. Places on the stack are offsets from the
// stack pointer at the entry.
class PrologueReader {
 public:
  PrologueReader(ModuleRules& rules, ModuleRange function, bool use_frame)
      : architecture_(rules.architecture()), image_(rules.image()), use_frame_(use_frame) {
    places_[architecture_.sp] = 0;
    for (ModuleAddress at = function.start; at < function.end;) {
      const std::optional<Instruction> instruction = architecture_.DecodeAt(image_, at);
      if (!instruction || instruction->range.end - function.start > kMaxPrologueBytes) break;
      at = instruction->range.end;
      end_ = at - function.start;
      if (!Read(*instruction)) break;
    }
    Finish();
  }

  pdata::UnwindInfo info;
  std::vector<std::string> undescribed;  // Registers that it saves where no code can say.
  std::optional<ModuleAddress> realigned_without_frame;

 private:
  struct Save {
    UnwindCode code;
    std::optional<int64_t> place;
  };

  std::optional<int64_t> PlaceOf(Register base, int64_t offset) const {
    const auto found = places_.find(base);
    return found != places_.end() ? std::optional(found->second + offset) : std::nullopt;
  }
  bool IsPreserved(Register number) const {
    return number < kMaxRegisters && (architecture_.callee_saved & Bit(number)) != 0;
  }
  bool IsUnsaved(Register number) const {
    return IsPreserved(number) && (spent_ & Bit(number)) == 0;
  }
  bool HasFrame() const { return info.frame_register != kNoRegister; }
  void Add(Step kind, uint8_t number, int64_t bytes) {
    info.codes.push_back({kind, end_, number, static_cast<uint32_t>(bytes)});
  }

  // False where the prologue is surely over.
  bool Read(const Instruction& instruction) {
    // A large frame is probed by a call, with its size in a register.
    if (instruction.IsCall())
      return constants_.contains(architecture_.result) && !std::exchange(probed_, true);
    if (instruction.flow != Flow::kNext) return false;
    ReadVector(instruction);
    std::span<const Effect> effects = instruction.effects;
    if (effects.size() == 2 && effects[0].kind == Effect::Kind::kStore &&
        IsUnsaved(effects[0].target) && !HasFrame() && PlaceOf(architecture_.sp, 0)) {
      spent_ |= Bit(effects[0].target);
      Add(Step::kPush, effects[0].target, 0);
      base_ = places_[architecture_.sp] -= kWord;
      return true;
    }
    if (!std::ranges::all_of(effects, [&](const Effect& effect) { return Apply(effect); }))
      return false;
    for (Register number = 0; number < architecture_.pc; ++number) {
      if ((instruction.clobbered & Bit(number)) != 0) Forget(number);
    }
    if (!PlaceOf(architecture_.sp, 0) && !HasFrame() && !realigned_without_frame) {
      realigned_without_frame = instruction.range.start;
    }
    return true;
  }

  void Forget(Register number) {
    places_.erase(number);
    constants_.erase(number);
    if (number < kMaxRegisters) spent_ |= Bit(number);
  }

  bool Apply(const Effect& effect) {
    std::optional<int64_t> place;
    switch (effect.kind) {
      case Effect::Kind::kCompare: return true;
      case Effect::Kind::kStore:
        if (IsUnsaved(effect.target) && IsOnStack(effect.base)) {
          spent_ |= Bit(effect.target);
          saves_.push_back(
              {{Step::kSave, end_, effect.target}, PlaceOf(effect.base, effect.offset)});
        }
        return true;
      case Effect::Kind::kCopy: place = PlaceOf(effect.base, effect.offset); break;
      case Effect::Kind::kSubtract:
        if (constants_.contains(effect.base))
          place = PlaceOf(effect.target, -constants_[effect.base]);
        break;
      default: break;
    }
    if (effect.target == architecture_.sp && place && !HasFrame() && !realigned_without_frame) {
      if (*place > base_ || *place % kWord != 0) return false;
      if (*place < base_) Add(Step::kAllocate, 0, base_ - *place);
      base_ = *place;
    }
    Forget(effect.target);
    if (effect.kind == Effect::Kind::kConstant) constants_[effect.target] = effect.offset;
    if (place) places_[effect.target] = *place;
    if (place && use_frame_ && !HasFrame() && !realigned_without_frame &&
        IsPreserved(effect.target)) {
      SetFrame(effect.target, *place - base_);
    }
    return true;
  }

  bool IsOnStack(Register base) const { return base == architecture_.sp || places_.contains(base); }

  void SetFrame(Register number, int64_t offset) {
    if (offset < 0 || offset > kMaxFrameOffset || offset % kXmm != 0) return;
    info.frame_register = number;
    info.frame_offset = offset;
    Add(Step::kSetFrame, number, offset);
  }

  // Instructions do not track vector registers, so the text is read.
  void ReadVector(const Instruction& instruction) {
    static const RE2 kStore(R"(v?mov(?:[au]p[sd]|dq[au]\d*) (?:\w+ ptr )?\[.*\], [xyz]mm(\d+))");
    static const RE2 kWrite(R"(\w+ [xyz]mm(\d+).*)");
    const ModuleAddress at = instruction.range.start;
    const std::string text = architecture_.Disassemble(image_.CodeAt(at), at);
    int number = 0;
    const bool stores = RE2::FullMatch(text, kStore, &number);
    if (!stores && !RE2::FullMatch(text, kWrite, &number)) return;
    if (number < kFirstPreservedXmm || number >= kXmmCount ||
        std::exchange(spent_xmm_[number], true))
      return;
    if (!stores || instruction.effects.empty() || !IsOnStack(instruction.effects[0].base)) return;
    saves_.push_back({{Step::kSaveXmm, end_, static_cast<uint8_t>(number)},
                      PlaceOf(instruction.effects[0].base, instruction.effects[0].offset)});
  }

  // Saves count from the bottom of the fixed frame, so none can be stated before that is reached.
  void Finish() {
    const uint8_t fixed = info.codes.empty() ? 0 : info.codes.back().end;
    for (auto [code, place] : saves_) {
      const bool is_xmm = code.kind == Step::kSaveXmm;
      if (place && *place >= base_ && (*place - base_) % (is_xmm ? kXmm : kWord) == 0) {
        info.codes.push_back({code.kind, std::max(code.end, fixed), code.number,
                              static_cast<uint32_t>(*place - base_)});
      } else {
        undescribed.push_back(is_xmm ? fmt::format("xmm{}", code.number)
                                     : std::string(architecture_.register_names[code.number]));
      }
    }
    std::ranges::reverse(info.codes);
    info.prologue_bytes = info.codes.empty() ? 0 : info.codes.front().end;
  }

  const Architecture& architecture_;
  const Image& image_;
  bool use_frame_;
  std::map<Register, int64_t> places_;
  std::map<Register, int64_t> constants_;
  RegisterSet spent_ = 0;  // Saved or overwritten.
  std::array<bool, kXmmCount> spent_xmm_{};
  std::vector<Save> saves_;
  int64_t base_ = 0;
  uint8_t end_ = 0;
  bool probed_ = false;
};

// What Windows would make of the function if it had these codes.
class ProposedTable : public RuleTables {
 public:
  ProposedTable(ModuleRules& rules, ModuleRange function, const pdata::UnwindInfo& info)
      : rules_(rules),
        proposed_(rules.image(), function, {info}, [](ModuleAddress) { return true; }) {}

  const Rule* RuleAt(ModuleAddress address) override { return rules_.tables().RuleAt(address); }
  void ForEachRow(ModuleRange range, RowVisitor visit) override {
    proposed_.ForEachRow(range, visit);
  }

 private:
  ModuleRules& rules_;
  pdata::FunctionRules proposed_;
};

ProloguePlan Plan(ModuleRules& rules, ModuleRange function, bool use_frame) {
  PrologueReader reader(rules, function, use_frame);
  ProloguePlan plan{reader.info};
  ProposedTable table(rules, function, plan.info);
  const std::vector<code::Correction> errors = code::Audit(rules.Code(), table, function);
  const auto lost = std::ranges::find(errors, true, &code::Correction::frame_is_wrong);
  plan.finds_caller = lost == errors.end() && !reader.realigned_without_frame;
  constexpr std::string_view kSetFrame =
      "after the pushes and the fixed allocation, point a saved nonvolatile register such as rbp "
      "at the stack (rsp plus a multiple of 16, up to 240), declare it with .setframe, and leave "
      "it "
      "alone until the epilogue";
  if (reader.realigned_without_frame) {
    plan.obstacles.push_back(
        fmt::format("At {:#x} it realigns or moves rsp with no frame register. Before that, {}.",
                    reader.realigned_without_frame->value, kSetFrame));
  } else if (lost != errors.end()) {
    plan.obstacles.push_back(fmt::format(
        "At {:#x} the frame is not as the prologue left it, and that is no epilogue (add rsp or "
        "lea rsp, pops, and ret or a tail call, with nothing between). Keep rsp fixed; or, {}.",
        lost->instruction.start.value, kSetFrame));
  }
  if (!reader.undescribed.empty()) {
    plan.obstacles.push_back(fmt::format(
        "It saves {} where no unwind code can point, so an exception would not restore them. Save "
        "them in the fixed frame (xmm registers 16-byte aligned), before setting the frame "
        "register or realigning rsp.",
        fmt::join(reader.undescribed, ", ")));
  } else if (plan.finds_caller && !errors.empty()) {
    plan.obstacles.push_back(fmt::format(
        "At {:#x} a nonvolatile register is not where the prologue left it. Save all that the "
        "function changes in the prologue, before any branch and before changing any.",
        errors.front().instruction.start.value));
  }
  return plan;
}

}  // namespace

ProloguePlan PlanPrologue(ModuleRules& rules, ModuleRange function) {
  ProloguePlan plain = Plan(rules, function, /*use_frame=*/false);
  return plain.finds_caller ? plain : Plan(rules, function, /*use_frame=*/true);
}

}  // namespace cairn
