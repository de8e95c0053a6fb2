#include "unwind/x86_64/architecture.h"

#include <array>

#include "unwind/x86_64/decoder.h"
#include "unwind/x86_64/registers.h"

namespace cairn::x86_64 {
namespace {

using namespace std::string_view_literals;

constexpr std::array<std::string_view, kRip + 1> kNames = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                                           "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                                           "r12", "r13", "r14", "r15", "rip"};

// The gap holds the flags and the segment registers.
constexpr std::array<Register, 24> kPerfOrder = {
    kRax, kRbx,        kRcx,        kRdx,        kRsi,        kRdi,        kRbp,        kRsp,
    kRip, kNoRegister, kNoRegister, kNoRegister, kNoRegister, kNoRegister, kNoRegister, kNoRegister,
    kR8,  kR9,         kR10,        kR11,        kR12,        kR13,        kR14,        kR15};

constexpr std::string_view kSyscall = "\x0f\x05";
// The two ways to write `mov rax, 15; syscall`, which is rt_sigreturn.
constexpr std::array kSignalReturns = {"\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv,
                                       "\xb8\x0f\0\0\0\x0f\x05"sv};

// The stack pointer points at the kernel's ucontext.
Rule SignalFrameRule() {
  constexpr int64_t kFirstOffset = 40;
  constexpr std::array<Register, kRip + 1> kOrder = {kR8,  kR9,  kR10, kR11, kR12, kR13,
                                                     kR14, kR15, kRdi, kRsi, kRbp, kRbx,
                                                     kRdx, kRax, kRcx, kRsp, kRip};
  Rule rule{.signal_frame = true, .source = FrameSource::kCfi};
  int64_t offset = kFirstOffset;
  for (const Register number : kOrder) {
    const Formula slot = Formula::Load(kRsp, offset);
    offset += sizeof(uint64_t);
    if (number == kRsp) {
      rule.cfa = slot;
    } else if (number == kRip) {
      rule.return_address = slot;
    } else {
      rule.Save(number, slot);
    }
  }
  return rule;
}

// The length of `call r/m64` with this ModRM and SIB byte, without prefixes.
size_t IndirectCallLength(uint8_t modrm, uint8_t sib) {
  const int mode = modrm >> 6;
  const int base = modrm & 7;
  if (mode == 3) return 2;
  const bool has_sib = base == 4;
  const bool long_displacement = mode == 2 || (mode == 0 && (has_sib ? sib & 7 : base) == 5);
  return (has_sib ? 3 : 2) + (long_displacement ? 4 : mode);
}

// Zero if the code does not end in one.
size_t IndirectCallAtEnd(Bytes code) {
  for (size_t length = 2; length <= code.size(); ++length) {
    const Bytes call = code.last(length);
    if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
        IndirectCallLength(call[1], length > 2 ? call[2] : 0) == length) {
      return length;
    }
  }
  return 0;
}

bool StartsWithPrologue(std::string_view code) {
  constexpr std::string_view kEndbr = "\xf3\x0f\x1e\xfa";
  if (code.starts_with(kEndbr)) code.remove_prefix(kEndbr.size());
  return code.starts_with("\x55\x48\x89\xe5");  // push rbp; mov rbp, rsp
}

constexpr size_t kBytesBeforeHint = 2;
constexpr char kPushFp = '\x55';

// Compilers align functions, and fill the room between them with int3 or nop. The code starts
// kBytesBeforeHint before the address.
EntryHint HintOf(std::string_view code, ModuleAddress address) {
  constexpr char kInt3 = '\xcc';
  constexpr char kRet = '\xc3';
  if (code.size() <= kBytesBeforeHint || code[2] == kInt3) return EntryHint::kNone;
  const bool is_aligned = address.value % 16 == 0;
  const bool follows_end = code[1] == kInt3 || code[1] == kRet;
  // A function may also set up its frame only once it knows that it needs one.
  if (StartsWithPrologue(code.substr(kBytesBeforeHint)))
    return is_aligned || follows_end ? EntryHint::kSure : EntryHint::kPossible;
  // GCC puts other instructions between the two of a prologue.
  if (!is_aligned || (!follows_end && code[2] != kPushFp)) return EntryHint::kNone;
  return code[0] == kInt3 && code[1] == kInt3 ? EntryHint::kSure : EntryHint::kPossible;
}

class Amd64 : public Architecture {
 public:
  Amd64() {
    sp = kRsp;
    fp = kRbp;
    pc = kRip;
    result = kRax;
    second_base = kRbx;
    callee_saved = Bit(kRbx) | Bit(kRbp) | Bit(kR12) | Bit(kR13) | Bit(kR14) | Bit(kR15);
    prologue_bytes = 8;
    register_names = kNames;
    register_prefix = "%";
    perf_registers = kPerfOrder;
    entry_rule = {.cfa = Formula::Value(kRsp, 8), .return_address = Formula::Load(kCfa, -8)};
    frame_pointer_rule = {.cfa = Formula::Value(kRbp, 16),
                          .return_address = Formula::Load(kCfa, -8),
                          .saved = {{kRbp, Formula::Load(kCfa, -16)}},
                          .lost = (Bit(kRip) - 1) & ~Bit(kRbp) & ~Bit(kRsp),
                          .source = FrameSource::kFramePointer};
  }

  bool HasPrologueAt(const Image& image, ModuleAddress address) const override {
    return StartsWithPrologue(AsText(image.CodeAt(address)));
  }

  EntryHint EntryAt(const Image& image, ModuleAddress address) const override {
    return HintOf(AsText(image.CodeAt(address - kBytesBeforeHint)), address);
  }

  std::optional<ModuleAddress> LastEntryIn(const Image& image, ModuleRange range) const override {
    if (!image.CodeAt(range.start - kBytesBeforeHint).empty())
      range.start = range.start - kBytesBeforeHint;
    const std::string_view code = AsText(image.CodeAt(range.start));
    for (size_t offset = std::min(range.size(), code.size()); offset-- > kBytesBeforeHint;) {
      const ModuleAddress address = range.start + offset;
      if ((code[offset] == kPushFp || address.value % 16 == 0) &&
          HintOf(code.substr(offset - kBytesBeforeHint), address) != EntryHint::kNone) {
        return address;
      }
    }
    return std::nullopt;
  }

  bool JumpsThroughFramePointer(const Image& image, ModuleAddress address) const override {
    return AsText(image.CodeAt(address)).starts_with(std::string_view("\xff\x65\x00", 3));
  }

  // call 1f; 2: pause; lfence; jmp 2b; padding; 1: mov [rsp], REGISTER; ret
  std::vector<Retpoline> FindRetpolines(const Image& image, ModuleRange range) const override {
    constexpr uint64_t kJumpBytes = 5;
    constexpr uint64_t kMostBytesFromCall = 32;
    const auto text_at = [&](ModuleAddress at) { return AsText(image.CodeAt(at)); };
    const std::string_view text = text_at(range.start).substr(0, range.size() + kJumpBytes - 1);
    std::vector<Retpoline> found;
    for (size_t ret = text.find('\xc3'); ret != std::string_view::npos;
         ret = text.find('\xc3', ret + 1)) {
      const ModuleRange jump{range.start + ret + 1 - kJumpBytes, range.start + ret + 1};
      const std::string_view store = text_at(jump.start);
      if (store.size() < kJumpBytes || store[1] != '\x89' || store[3] != '\x24') continue;
      for (ModuleAddress at = jump.start - kMostBytesFromCall; at < jump.start; at = at + 1) {
        const std::optional<Instruction> call = DecodeAt(image, at);
        if (call && call->flow == Flow::kCall && call->target == jump.start &&
            text_at(call->range.end).starts_with("\xf3\x90\x0f\xae\xe8")) {
          found.push_back({at, jump});
        }
      }
    }
    return found;
  }

  std::optional<Instruction> Decode(Bytes code, ModuleAddress address) const override {
    return x86_64::Decode(code, address);
  }

  std::string Disassemble(Bytes code, ModuleAddress address) const override {
    return x86_64::Disassemble(code, address);
  }

  std::optional<CallSite> CallBefore(const Image& image, ModuleAddress address) const override {
    constexpr size_t kLongestCall = 7;
    constexpr size_t kDirectCall = 5;
    const Bytes code = image.CodeBefore(address, kLongestCall);
    if (const size_t length = IndirectCallAtEnd(code)) return CallSite{address - length};
    if (code.size() < kDirectCall || code.last(kDirectCall)[0] != 0xe8) return std::nullopt;
    return CallSite{address - kDirectCall,
                    address + ByteReader(code.last(sizeof(int32_t)), "a call").Read<int32_t>()};
  }

  bool FollowsSystemCall(const Image& image, ModuleAddress address) const override {
    return AsText(image.CodeBefore(address, kSyscall.size())) == kSyscall;
  }

  std::optional<Rule> SignalReturnRule(const Image& image, ModuleAddress address) const override {
    for (const std::string_view code : kSignalReturns) {
      for (const size_t done : {size_t{0}, code.size() - kSyscall.size()}) {
        if (AsText(image.CodeAt(address - done)).starts_with(code)) return SignalFrameRule();
      }
    }
    return std::nullopt;
  }
};

class WindowsAmd64 : public Amd64 {
 public:
  WindowsAmd64() { callee_saved |= Bit(kRsi) | Bit(kRdi); }

  // Wine has a system call return to just after the instruction that Windows would have run.
  std::optional<CallSite> CallBefore(const Image& image, ModuleAddress address) const override {
    if (FollowsSystemCall(image, address)) return CallSite{address - kSyscall.size()};
    return Amd64::CallBefore(image, address);
  }
};

}  // namespace

const Architecture& Windows() {
  static const WindowsAmd64 kArchitecture;
  return kArchitecture;
}

const Architecture& SystemV() {
  static const Amd64 kArchitecture;
  return kArchitecture;
}

}  // namespace cairn::x86_64
