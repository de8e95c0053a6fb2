#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <filesystem>
#include <random>

#include "binary/pe_image.h"
#include "support/windows.h"
#include "symbols/demangle.h"
#include "symbols/windows/symbol_store.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// An unsymbolicated Firefox profile, with a sample at each byte of a program that is not at hand.
class Pdb : public WindowsTest {
 protected:
  void SetUp() override {
    NEEDS_TOOL("lld-link");
    const auto image = PeImage::Open(BuildWithPdb("names.cpp", {"-DTURNS=1000"}));
    code_ = image->CodeExtent();
    key_ = absl::AsciiStrToUpper(image->build_id());
    WriteProfile();
    fs::create_directories(Path("store/program.pdb/" + key_));
    fs::rename(Path("program.pdb"), Stored());
  }

  void WriteProfile() const {
    nlohmann::json samples = {{"stack", {}}, {"time", {}}, {"length", code_.size()}};
    nlohmann::json frames = {{"length", code_.size()}};
    nlohmann::json stacks = frames;
    for (size_t i = 0; i < code_.size(); ++i) {
      samples["stack"][i] = samples["time"][i] = stacks["frame"][i] = i;
      stacks["prefix"][i] = nullptr;
      frames["address"][i] = code_.start.value + i;
      frames["func"][i] = 0;
    }
    nlohmann::json profile = nlohmann::json::parse(R"({
      "meta": {"preprocessedProfileVersion": 48, "interval": 1, "symbolicated": false},
      "libs": [{"name": "renamed.exe", "path": "C:\\renamed.exe", "debugName": "program.pdb"}],
      "threads": [{"name": "main", "pid": "1", "tid": 1, "stringArray": ["0x1000", "renamed.exe"],
        "funcTable": {"name": [0], "resource": [0], "isJS": [false], "length": 1},
        "resourceTable": {"lib": [0], "name": [1], "type": [1], "length": 1}}]})");
    profile["libs"][0]["breakpadId"] = key_;
    profile["threads"][0].update(
        {{"samples", samples}, {"frameTable", frames}, {"stackTable", stacks}});
    Write("profile.json", profile.dump());
  }

  std::string Stored() const { return Path("store/program.pdb/" + key_ + "/program.pdb"); }
  Outcome Export(const Words& flags, const std::string& symbol_path = "") const {
    return Run(Words{"env", "no_proxy=127.0.0.1", "XDG_CACHE_HOME=" + Path("cache"),
                     "_NT_SYMBOL_PATH=" + symbol_path, CairnPath(), "export", "profile.json"} +
               flags);
  }

  static inline const std::string kNamed = "shop::Count<int>;shop::Till::Ring_[i]";
  ModuleRange code_;
  std::string key_;
};

TEST_F(Pdb, NamesFromAStore) {
  EXPECT_THAT(Export({}).out, Not(HasSubstr("shop")));
  EXPECT_THAT(Export({"--symbols", "store"}).out,
              AllOf(HasSubstr(kNamed), HasSubstr(";shop::Open ")));
  EXPECT_THAT(Export({}, "C:\\absent;" + Path("store")).out, HasSubstr(kNamed));
}

TEST_F(Pdb, LinesAgreeWithLlvmSymbolizer) {
  NEEDS_TOOL("llvm-symbolizer-19");
  fs::copy(Stored(), Path("program.pdb"));
  const nlohmann::json events = Json({"dump", "profile.json", "--symbols", "store"})["events"];
  Words symbolizer = {"llvm-symbolizer-19", "--relative-address", "--output-style=JSON", "-e",
                      "program.exe"};
  for (size_t i = 0; i < code_.size(); ++i)
    symbolizer.push_back(std::to_string(code_.start.value + i));
  const nlohmann::json answers = nlohmann::json::parse(Must(symbolizer));
  size_t inlined = 0;
  for (size_t i = 0; i < code_.size(); ++i) {
    const nlohmann::json& stack = events.at(i)["stack"];
    const nlohmann::json& expected = answers.at(i)["Symbol"];
    if (stack[0]["function"].get<std::string>().starts_with("renamed.exe+")) continue;  // Padding.
    // A function's first address can have two lines.
    if (i == 0 || events[i - 1]["stack"].back()["function"] != stack.back()["function"]) continue;
    ASSERT_EQ(stack.size(), expected.size()) << i;
    for (size_t level = 0; level < stack.size(); ++level)
      EXPECT_EQ(stack[level].value("line", 0), expected[level]["Line"]) << i;
    inlined += stack.size() - 1;
  }
  EXPECT_GT(inlined, 10);
}

// Clang gives each range of an inlined call in two steps, and MSVC in one.
TEST_F(Pdb, ReadsInlinedRangesAsMsvcWritesThem) {
  const std::string expected = Export({"--symbols", "store"}).out;
  const std::string name = fs::relative(Stored(), folder_);
  std::string bytes = Read(name);
  constexpr size_t kAnnotationsAt = 16;
  const size_t at = bytes.find(std::string("\x16\0\x4d\x11", 4)) + kAnnotationsAt;
  const std::string old = bytes.substr(at, 8);
  ASSERT_EQ((std::string{old[0], old[2], old[4], old[6]}), "\3\4\3\4");
  bytes.replace(at, 8, {12, old[3], old[1], 12, old[7], static_cast<char>(old[3] + old[5]), 0, 0});
  Write(name, bytes);
  EXPECT_EQ(Export({"--symbols", "store"}).out, expected);
}

TEST_F(Pdb, FromAServerAndThenItsCache) {
  NEEDS_TOOL("python3");
  NEEDS_TOOL("gcab");
  std::string url;
  {
    const Child server(
        {"python3", "-u", "-m", "http.server", "-b", "127.0.0.1", "-d", "store", "0"}, folder_);
    ASSERT_TRUE(server.AwaitOutput("/) ..."));
    ASSERT_TRUE(RE2::PartialMatch(server.Out(), R"((http://127.0.0.1:\d+/))", &url));
    EXPECT_THAT(Export({}, "srv*" + url + "absent;SRV*" + Path("kept") + "*" + url).out,
                HasSubstr(kNamed));
    EXPECT_TRUE(fs::exists(Path("kept/program.pdb/" + key_ + "/program.pdb")));

    Must({"gcab", "--create", "--zip", "--nopath", Stored().substr(0, Stored().size() - 1) + "_",
          Stored()});
    fs::remove(Stored());
    EXPECT_THAT(Export({}, "srv*" + url).out, HasSubstr(kNamed));

    Write(fs::relative(Stored(), folder_), "<html>Please log in</html>");
    EXPECT_THAT(Export({}, "srv*" + Path("other") + "*" + url).err,
                HasSubstr("not that build's PDB"));
    EXPECT_TRUE(fs::is_empty(Path("other")));
  }
  EXPECT_THAT(Export({}, "srv*" + url).out, HasSubstr(kNamed));
}

TEST_F(Pdb, APointerIsFollowedOrExplained) {
  fs::rename(Stored(), Path("moved"));
  const std::string pointer = "store/program.pdb/" + key_ + "/file.ptr";
  for (const std::string& text :
       {"PATH:" + Path("moved") + "\r\n", std::string(R"(..\..\..\moved)")}) {
    Write(pointer, text);
    EXPECT_THAT(Export({}, Path("store")).out, HasSubstr(kNamed)) << text;
  }
  Write(pointer, R"(PATH:\\builds\share\program.pdb)");
  EXPECT_THAT(Export({}, Path("store")).err,
              HasSubstr(R"(\\builds\share\program.pdb, which is not)"));
  Write(pointer, "MSG: Archived to tape");
  EXPECT_THAT(Export({}, Path("store")).err, HasSubstr("Archived to tape"));
}

TEST_F(Pdb, AServersRefusalIsNoMissAndItsPointerIsFollowed) {
  NEEDS_TOOL("python3");
  fs::rename(Stored(), Path("moved"));
  const Child server({"python3", "-u", SourcePath("tests/programs/status_server.py")}, folder_);
  ASSERT_TRUE(server.AwaitOutput("\n"));
  const std::string url(absl::StripAsciiWhitespace(server.Out()));
  for (const std::string status : {"401", "403", "503"})
    EXPECT_THAT(Export({}, "srv*" + url + status).err, HasSubstr("HTTP status " + status));
  EXPECT_THAT(Export({}, "srv*" + url + "404").err, Not(HasSubstr("HTTP")));
  for (const std::string& place : {Path("moved"), url + "moved"}) {
    Write("store/program.pdb/" + key_ + "/file.ptr", "PATH:" + place);
    EXPECT_THAT(Export({}, "srv*" + url + "store").out, HasSubstr(kNamed)) << place;
  }
}

TEST_F(Pdb, OfAnotherBuildIsRefusedByName) {
  BuildWithPdb("names.cpp", {"-DTURNS=2000"});
  fs::remove(Stored());
  const Outcome outcome = Export({"--symbols", "."});
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("program.pdb is the PDB of another build"), HasSubstr(key_)));
  EXPECT_THAT(outcome.out, Not(HasSubstr("shop")));
}

TEST_F(Pdb, DamageGetsAClearError) {
  const std::string name = fs::relative(Stored(), folder_);
  const std::string whole = Read(name);
  Write(name, whole.substr(0, whole.size() / 2));
  EXPECT_THAT(Export({"--symbols", "store"}).err,
              HasSubstr("cannot read the PDB store/program.pdb/"));
  std::vector<size_t> used;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (whole[i] != 0 && whole[i] != '\xff') used.push_back(i);
  }
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 10; ++i) bytes[used[random() % used.size()]] = static_cast<char>(random());
    Write(name, bytes);
    EXPECT_EQ(Export({"--symbols", "store"}).status, 0) << round;
  }
}

TEST_F(Pdb, OnlyAPdbLoadsLlvm) {
  const Words traced = {"env", "LD_DEBUG=files", CairnPath()};
  EXPECT_THAT(Run(traced + Words{"top", "profile.json"}).err, Not(HasSubstr("LLVM")));
  EXPECT_THAT(Run(traced + Words{"top", "profile.json", "--symbols", "store"}).err,
              HasSubstr("libcairn-pdb"));
}

TEST_F(Pdb, ExportsAreDemangledAndNameOnlyTheirOwnFunction) {
  fs::create_directory(Path("binaries"));
  fs::copy(Path("program.exe"), Path("binaries/RENAMED.EXE"));
  const nlohmann::json functions =
      Json({"top", "profile.json", "--symbols", "binaries"})["functions"];
  const auto open =
      std::ranges::find(functions, "shop::Open", [](const auto& one) { return one["function"]; });
  ASSERT_NE(open, functions.end());
  EXPECT_LT((*open)["self"], 32);
}

TEST(MsvcNames, LoseTheirTypes) {
  EXPECT_EQ(FunctionName("?Run@Task@mozilla@@UEAA?AW4nsresult@@XZ"), "mozilla::Task::Run");
  EXPECT_EQ(FunctionName("??$max@H@std@@YAAEBHAEBH0@Z"), "std::max<int>");
  EXPECT_EQ(FunctionName("??RLess@@QEBA_NP6AXH@Z@Z"), "Less::operator()");
  EXPECT_EQ(FunctionName("??1Task@@UEAA@XZ"), "Task::~Task");
  EXPECT_EQ(FunctionName("?broken@"), "?broken@");
}

TEST(SymbolPath, HasFoldersCachesAndServers) {
  EXPECT_EQ(
      ParseSymbolPath("/a;;srv*/b*/c*https://one/;cache*/d;symsrv*symsrv.dll*http://two"),
      (std::vector<SymbolStore>{
          {"/a"}, {"/b"}, {"/c", "/b"}, {"https://one", "/b"}, {"/d"}, {"http://two", "/d"}}));
}

}  // namespace
}  // namespace cairn::test
