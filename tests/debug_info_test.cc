#include <absl/strings/ascii.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <filesystem>

#include "base/file_descriptor.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

// A port on loopback that accepts connections and never answers.
class SilentPort {
 public:
  SilentPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size);
    listen(socket_.get(), SOMAXCONN);
    number_ = std::to_string(ntohs(address.sin_port));
  }

  std::string number() const { return number_; }

 private:
  FileDescriptor socket_;
  std::string number_;
};

class DebugInfo : public Recording {
 protected:
  void SetUp() override { NEEDS_PERF_EVENTS(); }

  Stacks RecordPlain() {
    Record({"./program", "plain", "80"});
    return Folded();
  }
  static void ExpectInlinedCall(const Stacks& stacks) {
    EXPECT_TRUE(AllMatch(stacks.With(";burn"), R"(outer;middle;folded_in_\[i\];burn)", 40));
  }
  // Functions keep their names, and `info` says what is missing.
  void ExpectReport(const std::string& text) {
    EXPECT_TRUE(AllMatch(RecordPlain().With(";burn"), "outer;middle;burn", 40));
    EXPECT_THAT(Json({"info"})["unread_debug_info"].dump(), HasSubstr(text));
  }
  void CompileStripped() {
    std::filesystem::create_directory(Path("symbols"));
    Must({"strip", "-o", "program", Compile({"shapes.c"}, {"-g"}, "symbols/whole")});
  }
  Words WithServer(const std::string& port) {
    return {"env", "no_proxy=*", "DEBUGINFOD_CACHE_PATH=" + Path("cache"),
            "DEBUGINFOD_URLS=http://127.0.0.1:" + port};
  }
};

TEST_F(DebugInfo, Dwz) {
  NEEDS_TOOL("dwz");
  Compile({"shapes.c"}, {"-g"});
  Compile({"shapes.c"}, {"-g"}, "twin");
  Must({"dwz", "-m", "shared.debug", "program", "twin"});
  ExpectInlinedCall(RecordPlain());
  std::filesystem::create_directory(Path("symbols"));
  std::filesystem::rename(Path("shared.debug"), Path("symbols/moved"));
  Must({"mkfifo", "shared.debug"});
  ExpectReport("dwz file shared.debug");
  ExpectInlinedCall(Folded({"--symbols", "symbols"}));
}

TEST_F(DebugInfo, SplitDwarf) {
  for (const std::string version : {"-gdwarf-5", "-gdwarf-4"}) {
    Compile({"shapes.c"}, {version, "-gsplit-dwarf"});
    ExpectInlinedCall(RecordPlain());
  }
  Must({"dwp", "-o", "package", "program-shapes.dwo"});
  std::filesystem::remove(Path("program-shapes.dwo"));
  Must({"mkfifo", "program-shapes.dwo"});
  ExpectReport("program-shapes.dwo is missing");
  std::filesystem::rename(Path("package"), Path("program.dwp"));
  ExpectInlinedCall(RecordPlain());
}

TEST_F(DebugInfo, CompressedSections) {
  for (const std::string method : {"zlib", "zlib-gnu", "zstd"}) {
    Must({"objcopy", "--compress-debug-sections=" + method, Compile({"shapes.c"}, {"-g"})});
    ExpectInlinedCall(RecordPlain());
  }
  std::string damaged = Read("program");
  const std::string zstd_magic = "\x28\xb5\x2f\xfd";
  for (size_t at = 0; (at = damaged.find(zstd_magic, at)) != std::string::npos;) damaged[at] = 0;
  Write("program", damaged);
  ExpectReport(".debug_info does not decompress");
}

TEST_F(DebugInfo, CompressedSymbolTable) {
  NEEDS_TOOL("eu-elfcompress");
  Must({"eu-elfcompress", "--force", "--name=.s??tab", Compile({"shapes.c"})});
  EXPECT_TRUE(AllMatch(RecordPlain().With(";burn"), "main;outer;middle;burn", 40));
}

TEST_F(DebugInfo, MiniDebugInfo) {
  NEEDS_TOOL("xz");
  Compile({"shapes.c"});
  Must({"sh", "-ec",
        "objcopy --only-keep-debug program mini; xz mini; strip program; "
        "objcopy --add-section .gnu_debugdata=mini.xz program"});
  EXPECT_TRUE(AllMatch(RecordPlain().With(";burn"), "main;outer;middle;burn", 40));
}

TEST_F(DebugInfo, DebuginfodIsAskedOnlyWhenItIsSet) {
  NEEDS_TOOL("debuginfod");
  SKIP_UNLESS(geteuid() == 0, "root, to keep the server in a network namespace");
  CompileStripped();
  EXPECT_EQ(RecordPlain().Count("burn"), 0);
  EXPECT_THAT(Json({"info"})["nameless_modules"].dump(), HasSubstr("DEBUGINFOD_URLS"));
  const std::string script = R"sh(
    ip link set lo up
    env -u DEBUGINFOD_URLS debuginfod -p 8002 -d :memory: -F symbols >log 2>&1 &
    until rm -rf cache; debuginfod-find debuginfo ./program >/dev/null 2>&1; do sleep 0.1; done
    rm -r cache
    $0 export --format folded
    rm -r cache
    $0 record -o again -F 1999 -- ./program plain 80 >/dev/null)sh";
  ExpectInlinedCall(Stacks(
      Must(WithServer("8002") + Words{"timeout", "300", "unshare", "--net", "--pid", "--kill-child",
                                      "--mount-proc", "sh", "-ec", script, CairnPath()})));
  ExpectInlinedCall(Folded({"again"}));
}

TEST_F(DebugInfo, ADebuginfodThatFailsIsNoMiss) {
  NEEDS_TOOL("python3");
  CompileStripped();
  RecordPlain();
  const Child server({"python3", "-u", SourcePath("tests/programs/status_server.py")}, folder_);
  ASSERT_TRUE(server.AwaitOutput("\n"));
  const std::string url(absl::StripAsciiWhitespace(server.Out()));
  const auto warnings_for = [&](const std::string& place) {
    return Run(WithServer("0") + Words{"DEBUGINFOD_URLS=" + url + place, CairnPath(), "top"}).err;
  };
  // Were a failure cached, the next server would not be asked.
  for (const std::string status : {"401", "503"})
    EXPECT_THAT(warnings_for(status), HasSubstr("error: " + status));
  const std::string id = Must({"sh", "-c", "readelf -n program | awk '/Build ID/{printf $3}'"});
  std::filesystem::create_directories(Path("login/buildid/" + id));
  Write("login/buildid/" + id + "/debuginfo", "<html>Log in</html>");
  EXPECT_THAT(warnings_for("login"), HasSubstr("damaged"));
  Write("login/buildid/" + id + "/debuginfo", "");
  EXPECT_THAT(warnings_for("login"), HasSubstr("empty"));
  EXPECT_THAT(warnings_for("404"), testing::Not(HasSubstr("warning")));
}

TEST_F(DebugInfo, SilentDebuginfodIsGivenUp) {
  CompileStripped();
  const SilentPort port;
  // The advice is to try again for longer, so the first failure must not be remembered.
  for (const std::string seconds : {"2", "3"}) {
    const Outcome outcome =
        Run(WithServer(port.number()) + Words{"DEBUGINFOD_MAXTIME=" + seconds, CairnPath(),
                                              "record", "--", "./program", "plain", "80"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("asking debuginfod"));
    EXPECT_THAT(Json({"info"})["nameless_modules"].dump(), HasSubstr("DEBUGINFOD_MAXTIME"));
    for (const auto& entry : std::filesystem::recursive_directory_iterator(Path("cache")))
      EXPECT_NE(entry.path().filename(), "debuginfo") << entry;
  }
}

}  // namespace
}  // namespace cairn::test
