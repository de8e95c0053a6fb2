#include "unwind/aarch64/architecture.h"

#include <array>
#include <numeric>

#include "unwind/aarch64/decoder.h"
#include "unwind/aarch64/registers.h"

namespace cairn::aarch64 {
namespace {

using namespace std::string_view_literals;

constexpr std::array<std::string_view, kPc + 1> kNames = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc"};

// `mov x8, 139; svc 0`, which is rt_sigreturn.
constexpr std::string_view kSignalReturn = "\x68\x11\x80\xd2\x01\0\0\xd4"sv;

// The stack pointer points at the kernel's siginfo, which the ucontext follows.
Rule SignalFrameRule() {
  constexpr int64_t kFirstOffset = 312;
  const auto slot = [](Register number) { return Formula::Load(kSp, kFirstOffset + 8 * number); };
  Rule rule{.cfa = slot(kSp),
            .return_address = slot(kPc),
            .signal_frame = true,
            .source = FrameSource::kCfi};
  for (Register number = 0; number < kSp; ++number) rule.Save(number, slot(number));
  return rule;
}

class Arm64 : public Architecture {
 public:
  Arm64() {
    constexpr Register kFirstCalleeSaved = 19;
    sp = kSp;
    fp = kFp;
    pc = kPc;
    second_base = kLink;
    callee_saved = Bit(kLink) - Bit(kFirstCalleeSaved);
    address_mask = (uint64_t{1} << 48) - 1;
    prologue_bytes = 12;
    register_names = kNames;
    std::iota(in_order_.begin(), in_order_.end(), 0);
    perf_registers = in_order_;
    entry_rule = {.cfa = Formula::Value(kSp), .return_address = Formula::Value(kLink)};
    // A frame record may lie anywhere in its frame, so this CFA is only a lower bound.
    frame_pointer_rule = {.cfa = Formula::Value(kFp, 16),
                          .return_address = Formula::Load(kCfa, -8),
                          .saved = {{kFp, Formula::Load(kCfa, -16)}},
                          .lost = (Bit(kSp) - 1) & ~Bit(kFp),
                          .source = FrameSource::kFramePointer};
  }

  std::optional<Instruction> Decode(Bytes code, ModuleAddress address) const override {
    return aarch64::Decode(code, address);
  }

  std::string Disassemble(Bytes code, ModuleAddress address) const override {
    return aarch64::Disassemble(code, address);
  }

  std::optional<CallSite> CallBefore(const Image& image, ModuleAddress address) const override {
    const std::optional<Instruction> call = DecodeAt(image, address - kInstructionBytes);
    if (!call || !call->IsCall()) return std::nullopt;
    return CallSite{call->range.start,
                    call->flow == Flow::kCall ? std::optional(call->target) : std::nullopt};
  }

  bool FollowsSystemCall(const Image& image, ModuleAddress address) const override {
    const std::optional<Instruction> before = DecodeAt(image, address - kInstructionBytes);
    return before && before->is_system_call;
  }

  std::optional<Rule> SignalReturnRule(const Image& image, ModuleAddress address) const override {
    for (const uint64_t done : {uint64_t{0}, kInstructionBytes}) {
      if (AsText(image.CodeAt(address - done)).starts_with(kSignalReturn)) return SignalFrameRule();
    }
    return std::nullopt;
  }

 private:
  std::array<Register, kPc + 1> in_order_{};
};

}  // namespace

const Architecture& Aapcs() {
  static const Arm64 kArchitecture;
  return kArchitecture;
}

}  // namespace cairn::aarch64
