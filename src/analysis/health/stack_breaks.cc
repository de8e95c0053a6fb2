#include "analysis/health/stack_breaks.h"

#include <re2/re2.h>

#include <algorithm>
#include <bit>

#include "analysis/query/cells.h"
#include "profile/facts.h"

namespace cairn {
namespace {

// No tool has a lower depth limit, and so few stacks share a depth by chance.
constexpr uint32_t kLeastDepthLimit = 32;
constexpr uint64_t kLeastAtDepthLimit = 5;
// A stack of at most this many frames is a stump.
constexpr uint32_t kStumpDepth = 2;

// Where systems and runtimes start threads and fibers, and tools' stand-ins such as "(idle)".
bool IsEntry(const std::string& name) {
  static const RE2 kEntry(
      R"((.*!)?_*(start|main|libc_start(_call)?_main(_impl)?|dl_start(_user)?|(GI___)?clone3?|)"
      R"(start_thread|thread_start|start_wqthread|start_context|make_fcontext|BaseThreadInitThunk|)"
      R"(RtlUser(Thread|Fiber)Start|LdrInitializeThunk|)"
      R"(runtime\.(main|goexit|mstart|rt0_go|mcall|morestack|systemstack|sysmon|sigtramp))(\.abi0|@.*)?|\(.*\))");
  return RE2::FullMatch(name, kEntry);
}

// On aarch64, a pointer authentication code fills the bits above an address of 48 or 39 bits.
bool LooksSigned(uint64_t address) {
  constexpr uint64_t kFixedProgramStart = 0x400000;
  if (address >> 48 == 0 || (address >> 55 & 1) != 0 || address % 4 != 0) return false;
  // Linux puts libraries at the top of the addresses, and programs two thirds of the way up.
  const uint64_t wide = address >> 32 & 0xffff;
  if (wide == 0xffff || wide == 0xaaaa || wide == 0xaaab) return true;
  const uint64_t narrow = wide & 0x7f;
  return address >> 56 == 0 && (narrow == 0x7f || narrow == 0x55 ||
                                (narrow == 0 && (address & UINT32_MAX) >= kFixedProgramStart));
}

// Tools limit stacks to a power of two, or to one less.
bool IsUsualLimit(uint32_t depth) {
  return depth >= kLeastDepthLimit &&
         (std::has_single_bit(depth) || std::has_single_bit(depth + 1));
}

// Go's own profiles leave out the root of each goroutine, so any function can start a stack.
bool HasBareGoroutines(const Profile& profile) {
  bool is_go = false;
  for (const Function& function : profile.functions) {
    const std::string& name = profile.strings[function.name];
    if (name.starts_with("runtime.goexit") && !name.starts_with("runtime.goexit0") &&
        !name.starts_with("runtime.goexit1")) {
      return false;
    }
    is_go |= name.starts_with("runtime.") || name == "main.main";
  }
  return is_go;
}

std::vector<ThreadStack> DistinctStacks(const Profile& profile) {
  const View all(profile, {});
  std::vector<ThreadStack> of_kinds;
  for (const EventSet& events : profile.events) {
    const Cells cells = SumByThreadAndStack(all.Counting(events));
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      of_kinds.push_back(
          {cells.examples.threads[cell], cells.examples.stacks[cell], cells.WeightOf(cell)});
    }
  }
  const auto key_of = [](const ThreadStack& use) { return std::pair(use.thread, use.stack); };
  std::ranges::sort(of_kinds, {}, key_of);
  std::vector<ThreadStack> uses;
  for (const ThreadStack& use : of_kinds) {
    if (uses.empty() || key_of(uses.back()) != key_of(use)) uses.push_back({use.thread, use.stack});
    uses.back().count += use.count;
  }
  return uses;
}

}  // namespace

StackBreaks::StackBreaks(const Profile& profile)
    : profile_(profile),
      trusted_(!facts::Text(profile, facts::kCapture).empty()),
      ends_(profile.StackEnds()),
      uses_(DistinctStacks(profile)),
      stacks_(profile.stacks.size()),
      threads_(profile.threads.size()),
      functions_(profile.functions.size()),
      has_bare_goroutines_(HasBareGoroutines(profile)) {
  for (FrameId id = 0; id < profile.frames.size(); ++id) classes_.push_back(Classify(id));
  StudyStacks();
  StudyFunctions();
  StudyThreads();
}

FunctionId StackBreaks::FunctionOf(StackId stack) const {
  if (stack < kFirstStack) return kNoFunction;
  const std::span<const Line> lines = profile_.LinesOf(profile_.stacks[stack].frame);
  return lines.empty() ? kNoFunction : lines.front().function;
}

StackBreaks::Class StackBreaks::ClassifyAddress(uint64_t address) {
  if (LooksSigned(address)) return Class::kSigned;
  // No system maps the first 64 KB, or addresses that are not canonical.
  return address >= 0x10000 && address >> 56 == 0 ? Class::kUnknown : Class::kImpossible;
}

StackBreaks::Class StackBreaks::Classify(FrameId id) const {
  const Frame& frame = profile_.frames[id];
  const ModuleIdentity& module = profile_.modules[frame.module].identity;
  if (module.kind == ModuleKind::kKernel) return Class::kKernel;
  // Another tool's profile may have only such frames.
  if (IsInterpreted(module.kind)) return trusted_ ? Class::kLabel : Class::kCode;
  const std::span<const Line> lines = profile_.LinesOf(id);
  const std::string& name =
      profile_.strings[lines.empty() ? 0 : profile_.functions[lines.front().function].name];
  const bool in_no_module = module.kind == ModuleKind::kUnknown || module.path.empty();
  if (in_no_module && (name.empty() || name == "[unknown]")) {
    return frame.Has(Frame::kNoAddress) ? Class::kUnknown : ClassifyAddress(frame.address.value);
  }
  static const RE2 kAddress("0x([0-9a-fA-F]+)");
  if (uint64_t address = 0; in_no_module && RE2::FullMatch(name, kAddress, RE2::Hex(&address))) {
    return ClassifyAddress(address);
  }
  return frame.Has(Frame::kLabel) ? Class::kLabel : Class::kCode;
}

void StackBreaks::StudyStacks() {
  // Labels that some stack has inside a binary's code.
  std::vector<bool> nested(profile_.frames.size());
  for (StackId id = kFirstStack; id < stacks_.size(); ++id) {
    const auto [caller, frame] = profile_.stacks[id];
    StackFacts& facts = stacks_[id] = stacks_[caller];
    const Class kind = classes_[frame];
    if (kind == Class::kLabel) {
      if (facts.first_code == 0) continue;
      const FrameId root = profile_.stacks[facts.first_code].frame;
      if (profile_.KindOf(root) == ModuleKind::kFile && profile_.frames[frame].Has(Frame::kLabel))
        nested[frame] = true;
      continue;
    }
    ++facts.depth;
    if (kind != Class::kKernel) ++facts.user_depth;
    if (kind == Class::kImpossible) facts.first_code = 0;
    if (facts.first_code != 0) continue;
    if (kind == Class::kCode) facts.first_code = id;
    if (IsGarbage(frame)) facts.signs |= Break::kNoCodeAddress;
  }
  for (StackId id = kFirstStack; id < stacks_.size(); ++id) {
    const auto [caller, frame] = profile_.stacks[id];
    stacks_[id].signs |= stacks_[caller].signs;
    if (nested[frame] && stacks_[id].first_code == 0) stacks_[id].signs |= Break::kBareLabels;
  }
}

void StackBreaks::StudyFunctions() {
  for (StackId id = kFirstStack; id < stacks_.size(); ++id) {
    const StackId first = stacks_[id].first_code;
    const FunctionId function = FunctionOf(id);
    if (first == 0 || function == kNoFunction) continue;
    if (id == first) {
      functions_[function].entry = IsEntry(profile_.NameOf(function));
    } else {
      functions_[function].called = true;
      functions_[function].from_outside |= FunctionOf(first) != function;
    }
  }
  for (const ThreadStack& use : uses_) {
    const StackFacts& facts = stacks_[use.stack];
    greatest_.depth = std::max(greatest_.depth, facts.depth);
    greatest_.user_depth = std::max(greatest_.user_depth, facts.user_depth);
    if (const FunctionId root = FunctionOf(facts.first_code); root != kNoFunction) {
      functions_[root].reach = std::max(functions_[root].reach, facts.user_depth);
    }
  }
  FunctionId deepest_root = kNoFunction;
  for (const ThreadStack& use : uses_) {
    const FunctionId root = FunctionOf(stacks_[use.stack].first_code);
    if (IsAtGreatestDepth(use.stack)) {
      roots_vary_at_greatest_ |= count_at_greatest_ > 0 && root != deepest_root;
      deepest_root = root;
      count_at_greatest_ += use.count;
    } else if (root != kNoFunction && DepthOf(use.stack) > kStumpDepth) {
      functions_[root].starts_shallower = true;
    }
  }
}

void StackBreaks::StudyThreads() {
  for (auto use = uses_.begin(); use != uses_.end();) {
    const ThreadId id = use->thread;
    std::map<FunctionId, uint64_t> roots;
    for (; use != uses_.end() && use->thread == id; ++use) {
      const StackFacts& facts = stacks_[use->stack];
      const FunctionId root = FunctionOf(facts.first_code);
      if (root == kNoFunction) continue;
      const bool suspect = facts.signs != 0 || IsBroken(ends_[use->stack]);
      roots[root] += suspect || IsAtGreatestDepth(use->stack) ? 0 : use->count;
    }
    if (roots.empty()) continue;
    // Broken stacks may well be the majority, so the count decides last.
    const FunctionId root = std::ranges::max_element(roots, {}, [&](const auto& entry) {
                              const FunctionFacts& function = functions_[entry.first];
                              return std::tuple(function.entry, !function.from_outside,
                                                function.reach > kStumpDepth, entry.second);
                            })->first;
    threads_[id] = {root, roots.size() > 1, functions_[root].reach > kStumpDepth};
  }
}

// Some tools count kernel frames against their limit, and some do not.
bool StackBreaks::IsAtGreatestDepth(StackId stack) const {
  const StackFacts& facts = stacks_[stack];
  return (facts.depth >= kLeastDepthLimit && facts.depth == greatest_.depth) ||
         (facts.user_depth >= kLeastDepthLimit && facts.user_depth == greatest_.user_depth);
}

// Any hot loop gives many stacks of one depth. A limit also cuts them at a place where no stack
// really starts.
bool StackBreaks::LooksCutAtLimit(StackId stack, const FunctionFacts& root) const {
  if (!IsAtGreatestDepth(stack) || count_at_greatest_ < kLeastAtDepthLimit || root.starts_shallower)
    return false;
  // Many real stacks are 32 or 64 deep, so those depths prove nothing alone.
  constexpr uint32_t kUncommonDepth = 100;
  const StackFacts& facts = stacks_[stack];
  const bool is_odd = root.called || roots_vary_at_greatest_ || facts.depth >= kUncommonDepth;
  return (is_odd && (IsUsualLimit(facts.depth) || IsUsualLimit(facts.user_depth))) ||
         (root.from_outside && (roots_vary_at_greatest_ || !has_bare_goroutines_));
}

uint8_t StackBreaks::SignsOf(ThreadId thread_id, StackId stack) const {
  const StackFacts& facts = stacks_[stack];
  const FunctionId root = FunctionOf(facts.first_code);
  // Bare addresses alone may be a whole stack that only lacks its names.
  if (root == kNoFunction) return (facts.signs & Break::kBareLabels) != 0 ? facts.signs : 0;
  const FunctionFacts& function = functions_[root];
  if (function.entry) return 0;
  const ThreadFacts& thread = threads_[thread_id];
  const bool elsewhere = thread.split && root != thread.root;
  if ((function.called || elsewhere) && LooksCutAtLimit(stack, function)) return Break::kSameDepth;
  if (has_bare_goroutines_) return facts.signs;
  // An interpreter's stack can start anywhere and be short. One of machine code has an entry.
  const Frame& outermost = profile_.frames[profile_.stacks[facts.first_code].frame];
  const bool is_stump = function.reach <= kStumpDepth &&
                        (!outermost.Has(Frame::kNoAddress) || functions_[thread.root].entry);
  // A profile that was recorded without stacks has only stumps too.
  const bool was_walked =
      outermost.source == FrameSource::kFramePointer && ends_[stack] != StackEnd::kNotWalked;
  const bool stray = thread.deep
                         ? elsewhere && (facts.signs != 0 || function.from_outside || is_stump)
                         : is_stump && was_walked;
  return facts.signs | (stray ? Break::kOtherRoot : 0);
}

Break StackBreaks::Of(ThreadId thread, StackId stack) const {
  Break found{ends_[stack], 0, stacks_[stack].first_code};
  if (trusted_ || stack < kFirstStack) return found;
  found.signs = SignsOf(thread, stack);
  if (found.signs == Break::kSameDepth) {
    found.end = StackEnd::kDepthLimit;
  } else if (found.signs != 0 && !found.broken()) {
    found.end = StackEnd::kCutElsewhere;
  }
  return found;
}

}  // namespace cairn
