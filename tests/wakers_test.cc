// A wake goes to the thread that caused it, and never to one that an interrupt happened to meet.
#include "support/tracing.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::Pair;

class Wakers : public Tracing {
 protected:
  int TraceCase(const std::string& name, const Words& wrapper = {}) {
    return Run(wrapper +
               Recorder({"--stackwalk", "CSwitch+ReadyThread", "--", Compile({"wakers.c"}), name}))
        .status;
  }

  // The waits in `await`, by the kind of their waker. Each waker's stack must hold `function`.
  std::map<std::string, int> Kinds(const std::string& function = "") {
    std::map<std::string, int> kinds;
    for (const nlohmann::json& event : Events("CSwitch", {"--focus", "await"})) {
      const nlohmann::json& fields = event["fields"];
      const std::string kind = fields["waker_kind"];
      if (fields["state"] != "blocked" || kind.empty()) continue;
      ++kinds[kind];
      EXPECT_THAT(fields["waker_stack"].get<std::string>(), HasSubstr(function));
      EXPECT_EQ(fields["waker"].get<std::string>().empty(), kind != "thread");
    }
    return kinds;
  }
};
FOR_EACH_CAPTURE(Wakers);

TEST_P(Wakers, ASoftirqDoesNotBlameTheThreadThatRunsIt) {
  ASSERT_EQ(TraceCase("timeout"), 0);
  EXPECT_THAT(Kinds(), ElementsAre(Pair("timer", Gt(30))));
  EXPECT_EQ(Folded({"--event", "ReadyThread"}).Count("stand_by|udp_sendmsg"), 0);
}

TEST_P(Wakers, ATimerOfCpuTimeDoesNotBlameTheThreadThatRan) {
  ASSERT_EQ(TraceCase("cpu-time"), 0);
  int by_timer = 0;
  for (const nlohmann::json& event : Events("CSwitch", {"--focus", "await_cpu"})) {
    EXPECT_NE(event["fields"]["waker_kind"], "thread") << event;
    by_timer += event["fields"]["waker_kind"] == "timer" ? 1 : 0;
  }
  EXPECT_GT(by_timer, 10);
}

TEST_P(Wakers, NoBystanderIsBlamedWhenKernelSymbolsAreHidden) {
  const Words wrapper = {"setpriv", "--bounding-set=-syslog"};
  const std::string first = Must(wrapper + Words{"head", "-c", "16", "/proc/kallsyms"});
  SKIP_UNLESS(first == std::string(16, '0'), "a kernel that hides its symbols without CAP_SYSLOG");
  ASSERT_EQ(TraceCase("timeout", wrapper), 0);
  EXPECT_THAT(Kinds(), ElementsAre(Pair("interrupt", Gt(30))));
}

TEST_P(Wakers, ALocalPacketComesFromItsSender) {
  ASSERT_EQ(TraceCase("packet"), 0);
  EXPECT_THAT(Kinds("send_packets"), ElementsAre(Pair("thread", Gt(10))));
}

TEST_P(Wakers, AThreadThatHasGivenUpItsIdIsStillKnown) {
  ASSERT_EQ(TraceCase("exit"), 0);
  int by_last = 0;
  for (const nlohmann::json& event : Events("CSwitch", {"--focus", "await_child"})) {
    const std::string waker = event["fields"]["waker"];
    if (waker.empty()) continue;
    EXPECT_THAT(waker, testing::MatchesRegex(R"(.+ \([1-9][0-9]{0,6}\))"));
    by_last += waker.starts_with("last") ? 1 : 0;
  }
  EXPECT_GT(by_last, 10);
}

TEST_P(Wakers, APageFaultIsNoInterrupt) {
  constexpr int kUnsupported = 77;
  const int status = TraceCase("fault");
  NEEDS_HARDWARE(status != kUnsupported, "a kernel with userfaultfd");
  EXPECT_THAT(Kinds("touch_pages"), ElementsAre(Pair("thread", Gt(10))));
}

}  // namespace
}  // namespace cairn::test
