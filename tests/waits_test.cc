#include "support/tracing.h"

namespace cairn::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Waits : public Tracing {
 protected:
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
  const double held = std::stod(Trace("CSwitch+ReadyThread", {"block"}));
  const nlohmann::json nap = WaitIn("nap");
  EXPECT_NEAR(nap["wait_ms"], 200, 10);
  EXPECT_EQ(nap["wakers"].at(0)["kind"], "timer");
  const nlohmann::json lock = WaitIn("want_lock");
  EXPECT_NEAR(lock["wait_ms"], held, held / 20);
  EXPECT_EQ(lock["wakers"].at(0)["tid"], lock["pid"]);
  EXPECT_THAT(StackOf(lock["wakers"][0]), Contains("release_lock"));
  EXPECT_THAT(MustCairn({"waits"}), HasSubstr("woken by a timer"));
}

TEST_P(Waits, SwitchesAloneGiveEveryViewAnOffCpuForm) {
  Trace("CSwitch", {"block"});
  const Words off_cpu = {"--event", "CSwitch", "--weight", "wait"};
  EXPECT_NEAR(Folded(off_cpu).Count(";nap;"), 200'000, 10'000);
  // A range within the nap holds only a part of it.
  const double nap = Events("CSwitch", {"--focus", "nap"}).at(0)["time_s"];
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
  ASSERT_TRUE(program.AwaitOutput("ready"));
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
  usleep(200'000);
  const Child sender({program_, "send", "fifo"}, folder_);
  ASSERT_EQ(recorder.Wait().status, 0);
  const nlohmann::json waker = WaitIn("await_byte")["wakers"].at(0);
  EXPECT_EQ(waker["pid"], sender.pid());
  EXPECT_THAT(StackOf(waker), Contains("send_byte"));
}

}  // namespace
}  // namespace cairn::test
