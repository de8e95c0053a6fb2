// The real recorder, against a program whose stacks are known by construction.
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <re2/re2.h>

#include "support/machine.h"
#include "support/tracing.h"

namespace cairn::test {
namespace {

// The frames of each way from one go_on to the next, by the letter that stands for it in the hash.
const std::vector<std::pair<char, std::string>> kWays = {
    {'r', "via_red;entry;work_red;"},
    {'b', "via_blue;entry;work_blue;"},
    {'c', R"(via_code;[^;]+_\[j\];)"},
    {'s',
     "via_signal;raise;[^;]*pthread_kill[^;]*;(?:[^;]*pthread_kill[^;]*;)?__restore_rt;on_signal;"},
    {'o', "via_other_stack;call_on_stack;"},
    {'p', "via_process;"}};

bool IsTrueStack(re2::StringPiece stack) {
  static const RE2 kRoot("(?:_start;[^;]+;[^;]+;main|__start_context;in_fiber);go_on;");
  static const RE2 kLeaf(R"(high_(\d);low_(\d);send_calls;syscall)");
  static const auto kSteps = [] {
    std::map<char, RE2> steps;
    for (const auto& [letter, frames] : kWays) steps.emplace(letter, frames + "go_on;");
    return steps;
  }();
  if (!RE2::Consume(&stack, kRoot)) return false;
  for (int hash = 0, high = 0, low = 0;;) {
    if (RE2::FullMatch(stack, kLeaf, &high, &low)) return hash == high * 10 + low;
    const auto step = std::ranges::find_if(
        kSteps, [&](const auto& way) { return RE2::Consume(&stack, way.second); });
    if (step == kSteps.end()) return false;
    hash = (hash * 31 + step->first) % 97;
  }
}

TEST(StressOracle, TellsATrueStackFromOneThatLacksAStep) {
  const std::string root = "_start;a;b;main;go_on;";
  const std::string leaf = "high_1;low_7;send_calls;syscall";  // 'r' is 114, and 114 % 97 is 17.
  EXPECT_TRUE(IsTrueStack(root + "via_red;entry;work_red;go_on;" + leaf));
  EXPECT_FALSE(IsTrueStack(root + "via_red;entry;work_blue;go_on;" + leaf));
  EXPECT_FALSE(IsTrueStack(root + leaf));
}

std::string Setting(const char* variable, const char* usual) {
  const char* chosen = std::getenv(variable);
  return chosen != nullptr ? chosen : usual;
}

using Stress = Tracing;
FOR_EACH_CAPTURE(Stress);

TEST_P(Stress, NoStackIsWrongAndUnmarkedAndEveryEventIsCounted) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  const Words library = {"-shared", "-fPIC"};
  Compile({"x86_64/stress.c"}, library + Words{"-DWORK=work_red", "-DROOM=24"}, "red.so");
  Compile({"x86_64/stress.c"}, library + Words{"-DWORK=work_blue", "-DROOM=88"}, "blue.so");
  Compile({"x86_64/stress.c"});
  const std::string seed = Setting("CAIRN_TEST_SEED", "1");
  const std::string calls = Setting("CAIRN_TEST_STRESS_CALLS", "60000");
  // The copy capture can vouch only for code whose every change sends an event.
  for (const std::string& rewriting :
       InKernel() ? Words{"protected", "writable"} : Words{"protected"}) {
    SCOPED_TRACE(rewriting);
    Must({"rm", "-f", "sent"});
    const uint64_t sent = std::stoull(Must(Recorder(
        {"--stackwalk", "syscalls:sys_enter_getppid", "--", "./program", seed, calls, rewriting})));
    const nlohmann::json info = Json({"info"});
    const uint64_t counted =
        info["events"][0].value("count", 0) + info["events"][0].value("lost", 0);
    EXPECT_LE(counted, sent);
    EXPECT_GE(counted + info.value("skipped_probes", 0), sent);

    const Stacks whole = Folded().Physical().Without(R"(^\[broken\])");
    std::string wrong;
    for (const auto& [stack, count] : whole.weights()) {
      if (!IsTrueStack(stack) && wrong.size() < 4000) wrong += fmt::format("{} {}\n", count, stack);
    }
    EXPECT_EQ(wrong, "");
    // Marking everything would pass too.
    const nlohmann::json& stacks = info["stacks"];
    const uint64_t walked = stacks.value("count", 0) - stacks["causes"].value("overload", 0);
    EXPECT_GT(whole.Count(), walked / (InKernel() ? 2 : 4)) << stacks;
    EXPECT_GT(whole.Count("^__start_context"), 0);
    for (const auto& [letter, frames] : kWays) {
      if (InKernel() || letter == 'r' || letter == 's') {
        EXPECT_GT(whole.Count(frames), 0) << frames << info["stacks"];
      }
    }
  }
}

}  // namespace
}  // namespace cairn::test
