#pragma once

#include "support/recording.h"

namespace cairn::test {

// A test that records kernel events of tests/programs/events.c, once with each capture.
class Tracing : public EachCapture {
 protected:
  void SetUp() override {
    EachCapture::SetUp();
    SKIP_UNLESS(geteuid() == 0, "root, for tracepoints");
    program_ = Compile({"events.c"}, {}, "events");
  }

  Words Recorder(const Words& flags) const {
    return Words{CairnPath(), "record", "--capture", GetParam()} + flags;
  }
  // Returns what the program printed.
  std::string Trace(const std::string& events, const Words& arguments) const {
    return Must(Recorder({"--stackwalk", events, "--", program_}) + arguments);
  }
  nlohmann::json Events(const std::string& kind, const Words& selection = {}) const {
    return Json(Words{"dump", "--event", kind} + selection)["events"];
  }

  std::string program_;
};

}  // namespace cairn::test
