#include "analysis/stacks/annotation.h"

#include <algorithm>

#include "analysis/query/cells.h"
#include "analysis/query/function_pattern.h"
#include "symbols/windows/pe_files.h"
#include "unwind/architecture.h"

namespace cairn {
namespace {

// It counts each stack once, however often the stack comes by.
struct Counter : CodeWeight {
  size_t latest = SIZE_MAX;
  Line line;

  void Add(size_t stack, uint64_t weight, bool is_leaf) {
    self += is_leaf ? weight : 0;
    total += std::exchange(latest, stack) != stack ? weight : 0;
  }
};

struct Counters {
  Counter all;
  std::map<std::pair<StringId, uint32_t>, Counter> lines;
  std::map<std::pair<ModuleAddress, bool>, Counter> instructions;
};

// The instructions that end at `end`, found by decoding from `start`; none if none ends there.
std::vector<ModuleAddress> InstructionsBefore(const Architecture& architecture, const Image& image,
                                              ModuleAddress start, ModuleAddress end) {
  constexpr uint64_t kFarthest = 64 << 10;
  std::vector<ModuleAddress> starts;
  if (start > end || end - start > kFarthest) return starts;
  while (start < end) {
    const std::optional<Instruction> instruction = architecture.DecodeAt(image, start);
    if (!instruction) return {};
    starts.push_back(std::exchange(start, instruction->range.end));
  }
  return start == end ? starts : std::vector<ModuleAddress>();
}

// For where no known instruction lies near: the shortest call that ends at `end`.
ModuleAddress CallEndingAt(const Architecture& architecture, const Image& image,
                           ModuleAddress end) {
  constexpr uint64_t kLongest = 15;
  for (uint64_t size = 1; size <= kLongest; ++size) {
    const std::optional<Instruction> call = architecture.DecodeAt(image, end - size);
    if (call && call->IsCall() && call->range.end == end) return end - size;
  }
  return end;
}

}  // namespace

std::vector<Annotation> Annotate(const View& view, const std::string& pattern) {
  const Profile& profile = view.profile();
  const std::vector<bool> wanted = MatchFunctions(profile, pattern);
  // The innermost part of each stack that ends in a wanted function.
  std::vector<StackId> nearest(profile.stacks.size());
  for (StackId id = kFirstStack; id < nearest.size(); ++id) {
    const bool here = std::ranges::any_of(profile.LinesOf(profile.stacks[id].frame),
                                          [&](const Line& line) { return wanted[line.function]; });
    nearest[id] = here ? id : nearest[profile.stacks[id].caller];
  }
  std::map<FunctionId, Counters> functions;
  const Cells cells = SumByStack(view);
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    const StackId stack = cells.examples.stacks[cell];
    const uint64_t weight = cells.WeightOf(cell);
    StackId leaf = stack;
    while (leaf >= kFirstStack && profile.frames[profile.stacks[leaf].frame].Has(Frame::kLabel)) {
      leaf = profile.stacks[leaf].caller;
    }
    for (StackId id = nearest[stack]; id != 0; id = nearest[profile.stacks[id].caller]) {
      const Frame& frame = profile.frames[profile.stacks[id].frame];
      const std::span<const Line> lines = profile.LinesOf(profile.stacks[id].frame);
      for (const Line& line : lines) {
        if (!wanted[line.function]) continue;
        Counters& counters = functions[line.function];
        const bool is_leaf = (id == stack || id == leaf) && &line == &lines.back();
        counters.all.Add(cell, weight, is_leaf);
        counters.lines[{line.file, line.number}].Add(cell, weight, is_leaf);
        if (frame.Has(Frame::kNoAddress) || frame.Has(Frame::kLabel)) continue;
        Counter& instruction = counters.instructions[{frame.address, frame.Has(Frame::kReturn)}];
        instruction.Add(cell, weight, is_leaf);
        instruction.line = line;
      }
    }
  }
  std::vector<Annotation> annotations;
  for (const auto& [function, counters] : functions) {
    Annotation& annotation = annotations.emplace_back(Annotation{counters.all, function});
    for (const auto& [place, counter] : counters.lines) {
      annotation.lines.push_back({counter, place.first, place.second});
    }
    for (const auto& [place, counter] : counters.instructions) {
      annotation.instructions.push_back(
          {counter, place.first, place.second, counter.line.file, counter.line.number});
    }
  }
  std::ranges::stable_sort(annotations, std::greater(), &CodeWeight::total);
  return annotations;
}

bool Disassemble(Annotation& annotation, const Profile& profile, const SearchPaths& paths) {
  constexpr size_t kContext = 2;
  const Function& function = profile.functions[annotation.function];
  const ModuleIdentity& identity = profile.modules[function.module].identity;
  std::unique_ptr<Image> image = FindBinary(identity, paths);
  if (!image) image = FindPeBinary(identity, paths);
  const Architecture* architecture = image ? ArchitectureOf(image->machine()) : nullptr;
  const bool by_offset = std::ranges::any_of(profile.frames, [&](const Frame& frame) {
    return frame.module == function.module && frame.Has(Frame::kFileOffset);
  });
  if (architecture == nullptr || by_offset) return false;

  std::map<ModuleAddress, InstructionWeight> listing;
  ModuleAddress known = function.start;
  for (const InstructionWeight& seen : annotation.instructions) {
    std::vector<ModuleAddress> before =
        InstructionsBefore(*architecture, *image, known, seen.address);
    ModuleAddress address = seen.address;
    if (seen.is_return) {
      address = before.empty() ? CallEndingAt(*architecture, *image, address) : before.back();
      if (!before.empty()) before.pop_back();
    }
    for (size_t i = before.size() - std::min(before.size(), kContext); i < before.size(); ++i) {
      listing.try_emplace(before[i]);
    }
    InstructionWeight& entry = listing[address];
    entry = {{entry.self + seen.self, entry.total + seen.total}, {}, false, seen.file, seen.number};
    // The return to this very address may come next, and its call lies before it.
    known = before.empty() ? address : before.back();
  }
  annotation.instructions.clear();
  for (auto& [address, entry] : listing) {
    entry.address = address;
    entry.text = architecture->Disassemble(image->CodeAt(address), address);
    annotation.instructions.push_back(std::move(entry));
  }
  return true;
}

}  // namespace cairn
