#include "capture/heap/function_exits.h"

#include <cstring>

#include "base/error.h"
#include "binary/plt.h"
#include "unwind/code/module_code.h"

namespace cairn {
namespace {

constexpr size_t kMaxInstructions = 200'000;

// A slot without a symbol is an IFUNC's. The only ones whose result an allocator can return are
// these same functions.
bool ReturnsFirstArgument(const Relocation& slot) {
  return slot.symbol.empty() || slot.symbol == "memset" || slot.symbol == "memcpy" ||
         slot.symbol == "memmove";
}

}  // namespace

struct FunctionExits::Search {
  std::vector<ModuleAddress> pending;
  absl::flat_hash_set<ModuleAddress> seen;
  std::map<ModuleAddress, Exit> exits;
};

FunctionExits::FunctionExits(const ElfImage& image)
    : image_(image), rules_(image, SourceList::Auto(), [] { return nullptr; }) {
  for (const Relocation& relocation : ReadRelocations(image)) {
    if (relocation.is_jump_slot || !relocation.symbol.empty()) {
      relocation_by_slot_[relocation.slot] = relocation;
    }
  }
  for (const PltStub& stub : ReadPltStubs(image))
    relocation_by_stub_[stub.range.start] = stub.relocation;
}

const Relocation* FunctionExits::SlotOf(const Instruction& jump) const {
  const auto& relocations =
      jump.flow == Flow::kIndirectJump ? relocation_by_slot_ : relocation_by_stub_;
  const auto found = relocations.find(jump.target);
  return found != relocations.end() ? &found->second : nullptr;
}

void FunctionExits::Visit(const Instruction& instruction, bool in_function, Search& search) {
  const ModuleAddress address = instruction.range.start;
  if (instruction.flow == Flow::kReturn) search.exits[address] = Exit::kReturn;
  if (!in_function && instruction.FallsThrough() &&
      (!instruction.IsCall() || rules_.Code().CallReturns(instruction) != code::Returns::kNever)) {
    search.pending.push_back(instruction.range.end);
  }
  if (!instruction.JumpsDirectly() && instruction.flow != Flow::kIndirectJump) return;
  const Relocation* slot = SlotOf(instruction);
  if (slot == nullptr && instruction.JumpsDirectly()) {
    search.pending.push_back(instruction.target);
    jump_targets_.insert(instruction.target);
  } else if (slot != nullptr && ReturnsFirstArgument(*slot) && instruction.flow != Flow::kBranch) {
    search.exits[address] = Exit::kReturnFirstArgument;
  } else {
    search.exits[address] = Exit::kMaybeTailCall;
    if (slot != nullptr && slot->target.value != 0 && !ReturnsFirstArgument(*slot)) {
      search.pending.push_back(slot->target);
    }
  }
}

// Where a table gives a function's extent, all of it is read, which covers the arms of a switch.
std::map<ModuleAddress, Exit> FunctionExits::Of(ModuleAddress function) {
  Search search{.pending = {function}};
  while (!search.pending.empty()) {
    ModuleAddress address = search.pending.back();
    search.pending.pop_back();
    if (search.seen.contains(address)) continue;
    const std::optional<ModuleRange> extent = rules_.TableFunctionAt(address);
    const ModuleRange range = extent.value_or(ModuleRange{address, address + 1});
    for (address = range.start; address < range.end && search.seen.insert(address).second;) {
      const std::optional<Instruction> instruction =
          rules_.architecture().DecodeAt(image_, address);
      if (!instruction) break;
      Visit(*instruction, extent.has_value(), search);
      address = instruction->range.end;
    }
    if (search.seen.size() > kMaxInstructions) {
      Fail("cannot find the exits of the function at {:#x} in {}: it leads to over {} instructions",
           function.value, image_.path(), kMaxInstructions);
    }
  }
  return std::move(search.exits);
}

bool FunctionExits::StartsFunction(ModuleAddress address) {
  const std::optional<ModuleRange> function = rules_.TableFunctionAt(address);
  return function && function->start == address;
}

bool FunctionExits::MayLackFrameAt(ModuleAddress address) {
  const Rule* rule = rules_.RuleAt({address});
  return rule == nullptr || rule->cfa == rules_.architecture().entry_rule.cfa;
}

bool FunctionExits::FollowsCall(ModuleAddress address) {
  const std::optional<ModuleRange> function = rules_.TableFunctionAt(address);
  std::optional<Instruction> last;
  for (ModuleAddress at = function ? function->start : address; at < address;
       at = last->range.end) {
    last = rules_.architecture().DecodeAt(image_, at);
    if (!last) return false;
  }
  return last && last->IsCall() && last->range.end == address;
}

// Decoding all of a large program would take seconds, so it first looks for the call's bytes.
std::vector<ModuleAddress> FunctionExits::ReturnSitesOf(ModuleAddress function) {
  constexpr size_t kMostSites = 256;
  const bool is_arm = image_.machine() == Machine::kArm64;
  std::vector<ModuleAddress> sites;
  for (const Segment& segment : image_.segments()) {
    for (size_t end = 4; segment.executable && end <= segment.bytes.size(); end += is_arm ? 4 : 1) {
      const ModuleAddress after = segment.range.start + end;
      uint32_t word = 0;
      std::memcpy(&word, &segment.bytes[end - 4], sizeof word);
      const auto distance = static_cast<uint32_t>(function - after);
      if (word != (is_arm ? 0x94000000 | ((distance + 4) >> 2 & 0x3ffffff) : distance)) continue;
      if (sites.size() < kMostSites && FollowsCall(after)) sites.push_back(after);
    }
  }
  return sites;
}

}  // namespace cairn
