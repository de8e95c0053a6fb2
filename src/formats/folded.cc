#include "formats/folded.h"

#include <absl/strings/ascii.h>

#include <cmath>

#include "base/text.h"
#include "formats/foreign_frames.h"
#include "formats/task_index.h"
#include "formats/text_input.h"

namespace cairn {
namespace {

struct FoldedLine {
  std::string_view stack;
  int64_t weight = 0;
  bool rounded = false;
};

std::optional<FoldedLine> Split(std::string_view line) {
  const size_t space = line.find_last_of(" \t");
  if (space == std::string_view::npos) return std::nullopt;
  const std::string_view stack = Trimmed(line.substr(0, space));
  const std::string_view number = line.substr(space + 1);
  if (const auto whole = ParseNumber<int64_t>(number); whole >= 0) return FoldedLine{stack, *whole};
  const std::optional<double> real = ParseNumber<double>(number);
  if (!(real >= 0.0 && real < 0x1p62)) return std::nullopt;
  return FoldedLine{stack, RoundedValue(*real), std::floor(*real) != *real};
}

// One space and a weight stand for samples without a stack.
std::optional<FoldedLine> SplitLast(const TextLines& lines) {
  return Split(lines.indentation() == " " ? lines.indented() : Trimmed(lines.indented()));
}

std::string_view TakeName(std::string_view& stack) {
  const std::string_view name = stack.substr(0, stack.find(';'));
  stack.remove_prefix(std::min(name.size() + 1, stack.size()));
  return name;
}

// The format does not say. A process does not look like a function, and has weight of its own only
// where a stack is missing.
bool StartsWithProcesses(Bytes bytes) {
  bool has_own_weight = false;
  bool precedes_root = false;
  TextLines lines(bytes);
  while (const std::optional<std::string_view> line = lines.Next()) {
    std::optional<FoldedLine> folded = Split(*line);
    if (!folded) continue;
    const std::string_view first = TakeName(folded->stack);
    const bool is_function = first == "main" || first == "_start" || first == "start_thread" ||
                             first.starts_with("__") || first.starts_with("<module>") ||
                             first.starts_with("runtime.") || first.starts_with("java/") ||
                             first.find("::") != std::string_view::npos ||
                             first.find("_[") != std::string_view::npos || EndOfMarker(first);
    if (is_function) return false;
    const std::string_view second = TakeName(folded->stack);
    has_own_weight |= second.empty();
    precedes_root |= second == kBrokenMarker || second == "_start" || second == "[unknown]" ||
                     second == "__libc_start_main" || second.ends_with("_[k]");
  }
  return precedes_root || !has_own_weight;
}

// As for a differential flame graph. A name may end in a number, but not at every leaf.
bool HasTwoWeights(Bytes bytes) {
  size_t count = 0;
  TextLines lines(bytes);
  while (const std::optional<std::string_view> line = lines.Next()) {
    const std::optional<FoldedLine> folded = Split(*line);
    if (!folded || !Split(folded->stack) || folded->stack.find(';') == std::string_view::npos)
      return false;
    ++count;
  }
  return count > 1;
}

class FoldedStacks {
 public:
  explicit FoldedStacks(ProfileBuilder& builder) : builder_(builder) {}

  // Absent if it is too deep.
  std::optional<StackId> Intern(std::string_view text) {
    StackId stack = EmptyStack(StackEnd::kRoot);
    for (size_t depth = 0; !text.empty(); ++depth) {
      if (depth == kMaxStackFrames) return std::nullopt;
      const std::string_view name = TakeName(text);
      if (const std::optional<StackEnd> end = depth == 0 ? EndOfMarker(name) : std::nullopt) {
        stack = EmptyStack(*end);
      } else if (!name.empty()) {
        const auto [entry, added] = frames_.try_emplace(name);
        if (added) entry->second = FrameOf(name);
        stack = builder_.Push(stack, entry->second);
      }
    }
    return stack;
  }

 private:
  FrameId FrameOf(std::string_view name) {
    const auto strip = [&](std::string_view suffix) {
      const bool present = name.size() > suffix.size() && name.ends_with(suffix);
      if (present) name.remove_suffix(suffix.size());
      return present;
    };
    ModuleKind kind = ModuleKind::kFile;
    uint8_t flags = 0;
    const bool inlined = strip("_[i]");
    if (strip("_[k]")) kind = ModuleKind::kKernel;
    if (strip("_[j]")) kind = ModuleKind::kGenerated;
    for (const Language& language : kLanguages) {
      if (strip(language.suffix)) kind = language.kind;
    }
    if (strip("_[l]")) flags = Frame::kLabel;
    if (strip("_[g]")) flags = Frame::kGrafted;
    const FunctionId function = builder_.AddFunction(name, NamelessModule(builder_, kind));
    return builder_.AddNamedFrame({.function = function, .inlined = inlined}, flags);
  }

  ProfileBuilder& builder_;
  absl::flat_hash_map<std::string_view, FrameId> frames_;
};

}  // namespace

bool IsFolded(Bytes start) {
  TextLines lines(start);
  const std::optional<std::string_view> line = lines.Next();
  if (!line || line->find('\0') != std::string_view::npos) return false;
  constexpr ptrdiff_t kSureDepth = 100;  // The weight of so long a line may lie past `start`.
  const bool has_bad_weight = line->find(';') < line->rfind(' ') &&
                              line->find(' ') != std::string_view::npos &&
                              absl::ascii_isdigit(line->back());
  return SplitLast(lines) || has_bad_weight || std::ranges::count(*line, ';') > kSureDepth;
}

void ReadFolded(const Input& input, ProfileBuilder& builder) {
  if (HasTwoWeights(input.bytes))
    Fail("each line ends in two weights; give `cairn diff` the two files that they came from");
  const KindId kind = builder.AddKind({std::string(kProfileEvent), {{std::string(kCountField)}}});
  const bool has_processes = StartsWithProcesses(input.bytes);
  TaskIndex tasks(builder);
  FoldedStacks stacks(builder);
  int64_t total = 0;
  uint64_t rounded = 0;
  TextLines lines(input.bytes);
  while (lines.Next()) {
    std::optional<FoldedLine> folded = SplitLast(lines);
    if (!folded && lines.lacks_newline()) {
      WarnCutShort(builder, input.bytes.size());
      break;
    }
    if (!folded) lines.Reject("does not end in a space and a weight from 0 to 2^62");
    if (__builtin_add_overflow(total, folded->weight, &total)) {
      lines.Reject("takes the sum of the weights past the limit of 2^63");
    }
    rounded += folded->rounded ? 1 : 0;
    const std::string_view process = has_processes ? TakeName(folded->stack) : "";
    const std::optional<StackId> stack = stacks.Intern(folded->stack);
    if (!stack) lines.Reject(fmt::format("has more than the limit of {} frames", kMaxStackFrames));
    builder.AddEvent(kind, {.thread = tasks.ThreadOf(0, process, 0, process),
                            .stack = *stack,
                            .values = {&folded->weight, 1}});
  }
  if (rounded != 0) {
    builder.Warn(fmt::format("rounded {} to whole samples", Counted(rounded, "weight")));
  }
}

}  // namespace cairn
