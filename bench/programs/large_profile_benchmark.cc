// Usage: large_profile_benchmark FILE EVENTS STACKS [CSV]
// Writes a recording of samples that fall at random on stacks of about 30 frames. CSV gets the same
// events, for another tool to group.
#include <fmt/core.h>

#include <fstream>
#include <random>
#include <set>

#include "profile/facts.h"
#include "profile/writer.h"

namespace cairn {
namespace {

constexpr size_t kFunctions = 5000;
constexpr size_t kThreads = 16;

// Each stack shares its start with an earlier one, as those of a real program do.
std::vector<StackId> MakeStacks(ProfileBuilder& builder, size_t count, std::mt19937& random) {
  const ModuleId module = builder.AddModule({.path = "/opt/large"});
  std::vector<FrameId> frames;
  for (size_t i = 0; i < kFunctions; ++i) {
    frames.push_back(
        builder.AddNamedFrame({builder.AddFunction(fmt::format("function_{}", i), module)}));
  }
  std::vector<StackId> stacks;
  std::set<StackId> seen;
  while (stacks.size() < count) {
    std::vector<FrameId> calls;
    if (!stacks.empty()) calls = builder.profile().FramesOf(stacks[random() % stacks.size()]);
    const size_t depth = 20 + random() % 21;
    calls.resize(std::min(calls.size(), depth - 1 - random() % 8));
    while (calls.size() < depth) calls.push_back(frames[random() % frames.size()]);
    StackId stack = EmptyStack(StackEnd::kRoot);
    for (const FrameId frame : calls) stack = builder.Push(stack, frame);
    if (seen.insert(stack).second) stacks.push_back(stack);
  }
  return stacks;
}

void Write(const std::string& path, size_t events, size_t stack_count, std::FILE* csv) {
  std::mt19937 random(1);
  ProfileBuilder builder;
  builder.SetFact(facts::kCapture, "kernel");
  const std::vector<StackId> stacks = MakeStacks(builder, stack_count, random);
  const ProcessId process = builder.AddProcess({1, "large"});
  for (uint32_t tid = 1; tid <= kThreads; ++tid) builder.AddThread({tid, process, "worker"});
  const KindId kind = builder.AddKind(
      {std::string(kProfileEvent), {{std::string(kPeriodField), FieldType::kDuration}}});
  std::ofstream file(path);
  ProfileWriter writer([&](Bytes bytes) { file << AsText(bytes); });
  const std::array<int64_t, 1> period = {kMillisecond};
  Nanoseconds time = 0;
  for (size_t i = 1; i <= events; ++i) {
    time += random() % (2 * kMillisecond / kThreads);
    const auto thread = static_cast<ThreadId>(random() % kThreads);
    const StackId stack = stacks[random() % stacks.size()];
    builder.AddEvent(kind, {time, thread, stack, thread, period});
    if (csv != nullptr) fmt::print(csv, "{},{},{},{},{}\n", time, thread, stack, thread, period[0]);
    if (i % (kThreads * 1000) == 0) writer.Write(builder.TakePart());
  }
  writer.Write(builder.TakePart());
  writer.Finish();
}

}  // namespace
}  // namespace cairn

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) return 2;
  std::FILE* csv = argc == 5 ? std::fopen(argv[4], "we") : nullptr;
  if (argc == 5 && csv == nullptr) return 1;
  cairn::Write(argv[1], std::stoull(argv[2]), std::stoull(argv[3]), csv);
  return csv != nullptr && std::fclose(csv) != 0 ? 1 : 0;
}
