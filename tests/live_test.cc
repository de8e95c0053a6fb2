#include <fmt/core.h>
#include <unistd.h>

#include "base/text.h"
#include "support/recording.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

// tmux gives it a pseudo-terminal, and tells what a user would see there.
class LiveView : public Recording {
 protected:
  void SetUp() override {
    NEEDS_PERF_EVENTS();
    NEEDS_TOOL("tmux");
    Write("two.c",
          "#include <stdio.h>\n#include <sys/prctl.h>\n#include <unistd.h>\nvolatile int sum;\n"
          "#define SPIN(name) __attribute__((noipa)) void name(void) { for (int i = 0; i < 1e6; "
          "i++) sum++; }\n"
          "SPIN(early) SPIN(late) SPIN(aside)\n"
          "int main(void) { int own = fork(); puts(\"from the command\"); fflush(stdout);\n"
          "  if (!own) { prctl(PR_SET_NAME, \"kid\\033[2J\"); prctl(PR_SET_PDEATHSIG, 9); for (;;) "
          "aside(); }\n"
          "  while (access(\"go\", 0)) early();\n  while (access(\"end\", 0)) late();\n  return 3; "
          "}\n");
    Must({"gcc", "-O2", "two.c", "-o", "two"});
  }
  void TearDown() override {
    if (has_server_) Run(Tmux({"kill-server"}));
  }

  Words Tmux(const Words& words) const {
    return Words{"tmux", "-f", "/dev/null", "-S", Path("socket")} + words;
  }
  void Start(const std::string& arguments) {
    Must(Tmux({"new-session", "-d", "-x", "110", "-y", "30",
               "trap : INT; " + CairnPath() + " live " + arguments +
                   "; echo status $?; stty -a; sleep 600"}));
    has_server_ = true;
  }
  std::string Screen() const { return Must(Tmux({"capture-pane", "-p"})); }
  void Press(const Words& keys) const { Must(Tmux(Words{"send-keys"} + keys)); }
  testing::AssertionResult Shows(const std::string& pattern,
                                 const std::string& unwanted = "no such text") const {
    const auto is_right = [&] {
      const std::string screen = Screen();
      return testing::Matches(testing::ContainsRegex(pattern))(screen) &&
             screen.find(unwanted) == std::string::npos;
    };
    return Eventually(is_right) ? testing::AssertionSuccess()
                                : testing::AssertionFailure() << Screen();
  }

  bool has_server_ = false;
};

TEST_F(LiveView, FollowsTheProgramAndTheKeys) {
  Start("--window 1 -- ./two");
  ASSERT_TRUE(Shows("% +two +early\n", "from the command"));
  Write("go", "");
  ASSERT_TRUE(Shows("% +two +late\n", "early"));

  Press({"Space", "p"});
  ASSERT_TRUE(Shows("Paused.*All\n.*kid\\?\\[2J"));
  const std::string paused = Screen();
  usleep(1'200'000);
  EXPECT_EQ(Screen(), paused);
  Press({"Down"});
  if (paused.find("kid") < paused.find("two (")) Press({"Down"});
  Press({"Enter"});
  ASSERT_TRUE(Shows("of two \\(.*late", "aside"));
  Press({"Enter"});
  ASSERT_TRUE(Shows("late, .*Called from *\n[^\n]*main"));
  Press({"Left", "Tab"});
  ASSERT_TRUE(Shows("Stack, from the innermost function *\n[^\n]*late < main < "));

  Write("live.1.cairn", "an earlier file");
  Press({"s"});
  ASSERT_TRUE(Shows("Saved live.2.cairn"));
  EXPECT_THAT(paused, HasSubstr(fmt::format("Paused. {} samples",
                                            WithCommas(Json({"top", "live.2.cairn"})["total"]))));
  Press({"q"});
  ASSERT_TRUE(Shows("from the command.*status 0.* icanon .* echo "));
}

TEST_F(LiveView, EndsWithItsCommand) {
  Start("-- ./two");
  ASSERT_TRUE(Shows("early"));
  Must(Tmux({"resize-window", "-x", "70", "-y", "40"}));
  ASSERT_TRUE(Shows("(\n[^\n]*){38}\nEnter open"));
  Write("go", "");
  Write("end", "");
  EXPECT_TRUE(Shows("early.*status 3"));
}

TEST_F(LiveView, LeavesAProcessThatItAttachedToRunning) {
  Child running({"./two"}, folder_);
  ASSERT_TRUE(running.AwaitOutput("from the command"));
  Start("-p " + std::to_string(running.pid()));
  ASSERT_TRUE(Shows("early"));
  Press({"C-c"});
  ASSERT_TRUE(Shows("early", "Enter open"));
  Write("go", "");
  Write("end", "");
  EXPECT_EQ(running.Wait().status, 3);
}

TEST_F(LiveView, NeedsATerminal) {
  const Outcome outcome = Cairn({"live", "--", "./two"});
  EXPECT_THAT(outcome.err, HasSubstr("needs a terminal"));
  EXPECT_EQ(outcome.out, "");
}

}  // namespace
}  // namespace cairn::test
