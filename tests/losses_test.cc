// Whatever a recording lacks is said, and every command says the same.
#include "base/text.h"
#include "support/tracing.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

using Losses = Tracing;
FOR_EACH_CAPTURE(Losses);

TEST_P(Losses, ACallThatHasNotReturnedHasNoResult) {
  Must(Recorder({"--stackwalk", "SyscallEnter", "--", "sh", "-c", "exit 0"}));
  const nlohmann::json events = Events("SyscallEnter");
  for (const nlohmann::json& event : events) {
    const nlohmann::json& fields = event["fields"];
    const bool never_returns = fields["syscall"] == "exit_group";
    EXPECT_EQ(fields["open"], never_returns ? 1 : 0) << fields;
    EXPECT_EQ(fields["result"].is_null(), never_returns) << fields;
  }
  EXPECT_THAT(MustCairn({"dump"}), HasSubstr("syscall=exit_group result=none"));
  const nlohmann::json table = Json({"table", "--by", "open,result", "--sort", "open"});
  EXPECT_TRUE(table["rows"].back()["result"].is_null()) << table;
  const nlohmann::json least = Json({"table", "--by", "pid", "--columns", "min:result"});
  EXPECT_GT(least["rows"][0]["min:result"], -4096) << "no error number is lower";
}

TEST_P(Losses, SignalsAndExecAreNoLostExits) {
  Must(Recorder(
      {"--stackwalk", "SyscallEnter", "--", "sh", "-c", "trap : USR1; kill -USR1 $$; exec true"}));
  EXPECT_THAT(MustCairn({"dump"}), HasSubstr("syscall=rt_sigreturn"));
  const nlohmann::json info = Json({"info"});
  EXPECT_LE(info.value("lost_call_exits", 0), info.value("skipped_probes", 0));
}

TEST_P(Losses, LostMappingEventsAreCountedAndMakeNoWrongStack) {
  Compile({"swapping.c"}, {"-shared", "-fPIC", "-DWORK=work_red"}, "red.so");
  Compile({"swapping.c"}, {"-shared", "-fPIC", "-DWORK=work_blue"}, "blue.so");
  const Outcome outcome = Run(Recorder({"-F", "499", "--", Compile({"swapping.c"})}));
  const nlohmann::json info = Json({"info"});
  const uint64_t lost = info.value("lost_mapping_events", 0);
  EXPECT_GT(lost, 1000);
  EXPECT_THAT(outcome.err, HasSubstr(WithCommas(lost) + " mapping events"));
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr(" 0 lost")));
  EXPECT_GT(info["stacks"]["causes"].value("lost_mappings", 0), 50);

  const Stacks stacks = Folded().Physical();
  EXPECT_EQ(stacks.Count("use_red;entry;work_blue|use_blue;entry;work_red"), 0);
  const std::string right = ";(use_red;entry;work_red|use_blue;entry;work_blue)";
  EXPECT_GT(stacks.Count("main;before" + right), 50);
  EXPECT_GT(stacks.Count("main;after" + right), 50);
}

TEST_P(Losses, RecordInfoAndDoctorGiveOneShareOfWholeStacks) {
  // The limit breaks the deeper stacks, and each kind of event has its own share of those.
  const Outcome outcome =
      Run(Recorder({"--max-depth", "6", "--stackwalk", "Profile+CSwitch+ReadyThread+SyscallEnter",
                    "--", program_, "block"}));
  const nlohmann::json stacks = Json({"info"})["stacks"];
  const uint64_t count = stacks["count"];
  const uint64_t broken = stacks["broken"];
  ASSERT_GT(broken, 0);
  ASSERT_LT(broken, count);
  EXPECT_THAT(outcome.err, HasSubstr(WholeShare(count - broken, count) + " whole"));
  const nlohmann::json doctor = Json({"doctor"});
  EXPECT_EQ(doctor["stacks"], count);
  EXPECT_EQ(doctor["broken"], broken);
}

TEST_P(Losses, ARecorderInATimeNamespaceKeepsItsTimes) {
  for (const std::string offset : {"1000", "-1"}) {
    Must(Words{"unshare", "--time", "--fork", "--monotonic=" + offset} +
         Recorder(
             {"--heap", "--stackwalk", "Profile", "--", Compile({"shapes.c"}), "plain", "300"}));
    const double duration = Json({"info"})["duration_s"];
    const nlohmann::json samples = Events("Profile");
    ASSERT_GT(samples.size(), 100);
    EXPECT_GT(samples.back()["time_s"], samples.front()["time_s"].get<double>() + 0.2);
    EXPECT_LE(samples.back()["time_s"], duration);
  }
}

}  // namespace
}  // namespace cairn::test
