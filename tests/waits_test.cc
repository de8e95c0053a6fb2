#include <sstream>

#include "support/tracing.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Waits : public Tracing {
 protected:
  // The bounds that the program's own clock gives for its waits, in milliseconds.
  struct Timed {
    double nap_most = 0;
    double lock_least = 0;
    double lock_most = 0;
  };
  Timed TraceBlocking(const std::string& events) {
    Timed timed;
    std::istringstream(Trace(events, {"block"})) >> timed.nap_most >> timed.lock_least >>
        timed.lock_most;
    return timed;
  }
  // A thread starts its timer, or is marked as asleep, a moment before it leaves the CPU.
  static testing::Matcher<double> Between(double least, double most) {
    return testing::AllOf(testing::Ge(least * 0.95), testing::Le(most + 1));
  }
  // The longest wait under this function.
  nlohmann::json WaitIn(const std::string& function, const std::string& state = "blocked") {
    const nlohmann::json waits = Json({"waits", "--focus", function})["waits"];
    for (const nlohmann::json& wait : waits) {
      if (wait["state"] == state) return wait;
    }
    throw std::runtime_error("no such wait in " + function + ": " + waits.dump());
  }
  static Words StackOf(const nlohmann::json& entry) { return entry.at("stack"); }
};
FOR_EACH_CAPTURE(Waits);

TEST_P(Waits, SleepsAndLocksGetTheirTimesAndWakers) {
  const Timed timed = TraceBlocking("CSwitch+ReadyThread");
  const nlohmann::json nap = WaitIn("nap");
  EXPECT_THAT(nap["wait_ms"].get<double>(), Between(200, timed.nap_most));
  EXPECT_EQ(nap["wakers"].at(0)["kind"], "timer");
  const nlohmann::json lock = WaitIn("want_lock");
  EXPECT_THAT(lock["wait_ms"].get<double>(), Between(timed.lock_least, timed.lock_most));
  EXPECT_EQ(lock["wakers"].at(0)["tid"], lock["pid"]);
  EXPECT_THAT(StackOf(lock["wakers"][0]), Contains("release_lock"));
  EXPECT_THAT(MustCairn({"waits"}), HasSubstr("woken by a timer"));
}

TEST_P(Waits, SwitchesAloneGiveEveryViewAnOffCpuForm) {
  const Timed timed = TraceBlocking("CSwitch");
  const Words off_cpu = {"--event", "CSwitch", "--weight", "wait"};
  EXPECT_THAT(Folded(off_cpu).Count(";nap;") / 1000.0, Between(200, timed.nap_most));
  // A range within the nap holds only a part of it.
  double nap = 0;
  for (const nlohmann::json& event : Events("CSwitch", {"--focus", "nap"})) {
    if (event["fields"].value("wait", int64_t{0}) > 100'000'000) nap = event["time_s"];
  }
  const Words range = {"--from", std::to_string(nap + 0.05), "--to", std::to_string(nap + 0.06)};
  EXPECT_NEAR(Folded(off_cpu + range).Count(";nap;"), 10'000, 2);
  EXPECT_NEAR(Json(Words{"waits", "--focus", "nap"} + range)["wait_ms"], 10, 0.002);
  EXPECT_THAT(MustCairn(Words{"tree"} + off_cpu), HasSubstr("want_lock"));
  EXPECT_THAT(MustCairn({"waits"}), HasSubstr("--stackwalk CSwitch+ReadyThread"));
}

TEST_P(Waits, PreemptionIsReadyTimeAndCpuTimeIsExact) {
  const double cpu = std::stod(Trace("CSwitch", {"crowd"}));
  const nlohmann::json waits = Json({"waits", "--focus", "spin"});
  EXPECT_EQ(waits["wait_ms"], 0);
  EXPECT_GT(waits["ready_ms"], 150);
  // The kernel's own count leaves out interrupts, and the time that a hypervisor takes.
  const double recorded = Json({"info"})["processes"][0]["cpu_ms"];
  EXPECT_GT(recorded, cpu * 0.95);
  EXPECT_LT(recorded, cpu * 1.5);
}

TEST_P(Waits, OpenWaitsCount) {
  Child program({program_, "hang"}, folder_);
  ASSERT_TRUE(program.AwaitOutput("ready") && EventuallySleeps(program.pid()));
  Must(Recorder({"--stackwalk", "CSwitch", "-d", "0.3", "-p", std::to_string(program.pid())}));
  const nlohmann::json wait = WaitIn("wait_forever");
  EXPECT_EQ(wait["open"], 1);
  EXPECT_GT(wait["wait_ms"], 250);
  EXPECT_EQ(StackOf(wait).front(), "_start");
}

TEST_P(Waits, WakerInAnotherProcess) {
  Must({"mkfifo", "fifo"});
  Child recorder(Recorder({"--stackwalk", "CSwitch+ReadyThread", "--", program_, "await", "fifo"}),
                 folder_);
  ASSERT_TRUE(recorder.AwaitOutput("ready"));
  ASSERT_TRUE(EventuallySleeps(std::stoi(recorder.Out())));
  const Child sender({program_, "send", "fifo"}, folder_);
  ASSERT_EQ(recorder.Wait().status, 0);
  const nlohmann::json waker = WaitIn("await_byte")["wakers"].at(0);
  EXPECT_EQ(waker["pid"], sender.pid());
  EXPECT_THAT(StackOf(waker), Contains("send_byte"));
}

}  // namespace
}  // namespace cairn::test
