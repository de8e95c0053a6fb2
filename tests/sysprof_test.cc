#include <dlfcn.h>
#include <linux/perf_event.h>

#include "binary/elf_image.h"
#include "support/foreign_file.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Captures that Sysprof's own library writes. Its recorder needs a system bus and polkit.
class SysprofCaptures : public ForeignFile {
 protected:
  static constexpr uint64_t kKernelCode = 0xffffffff81000000;

  void SetUp() override {
    library_ = dlopen("libsysprof-4.so", RTLD_NOW);
    SKIP_UNLESS(library_ != nullptr, "libsysprof-4");
    writer_ = Entry<void*, const char*, size_t>("new")(Path("a.syscap").c_str(), 0);
    start_ = Now();
  }

  template <typename Result, typename... Arguments>
  auto Entry(const std::string& name) const -> Result (*)(Arguments...) {
    return reinterpret_cast<Result (*)(Arguments...)>(
        dlsym(library_, ("sysprof_capture_writer_" + name).c_str()));
  }

  template <typename... Arguments>
  void Add(const std::string& what, int milliseconds, int pid, Arguments... arguments) const {
    const auto add = Entry<bool, void*, int64_t, int, int, Arguments...>("add_" + what);
    ASSERT_TRUE(add(writer_, start_ + milliseconds * kMillisecond, 0, pid, arguments...));
  }
  void Map(int time, int pid, uint64_t start, uint64_t end, const char* path,
           uint64_t offset = 0) const {
    Add("map", time, pid, start, end, offset, uint64_t{0}, path);
  }
  void Sample(int time, int pid, const std::vector<uint64_t>& chain) const {
    Add("sample", time, pid, pid, chain.data(), static_cast<unsigned>(chain.size()));
  }
  // In two chunks.
  void Embed(const char* path, const std::string& content) const {
    Add("file", 0, -1, path, false, content.data(), size_t{5});
    Add("file", 0, -1, path, true, content.data() + 5, content.size() - 5);
  }
  std::string Finish() const {
    Entry<void, void*>("unref")(writer_);
    return Read("a.syscap");
  }

  void* library_ = nullptr;
  void* writer_ = nullptr;
  int64_t start_ = 0;
};

TEST_F(SysprofCaptures, HaveTheirOwnNames) {
  const uint64_t script = Entry<uint64_t, void*, const char*>("add_jitmap")(writer_, "onClick");
  Add("process", 0, 7, "/opt/app --fast");
  Map(0, 7, 0x1000, 0x2000, "/gone/app");
  Sample(1, 7, {PERF_CONTEXT_KERNEL, kKernelCode + 8, PERF_CONTEXT_USER, 0x1110, 0x1220, 0x1330});
  Sample(2, 7, {script, 0x1330});
  const auto symbol = [](uint64_t first, uint64_t last, int pid, int name) {
    return Packed(first, last, pid, 4 * 32 + name, 0L);
  };
  Embed("__symbols__", symbol(0x1100, 0x1110, 7, 0) + symbol(0x1220, 0x1220, 7, 15) +
                           symbol(0x1330, 0x1330, 7, 33) + Zeros(32) +
                           Packed("ns::read(char)", "In file /gone/app", "main"));
  Write("kallsyms", "ffffffff81000000 T do_read\nffffffff81000100 T other\n");
  Embed("/proc/kallsyms.gz", Must({"gzip", "-c", "kallsyms"}));
  const std::string file = Finish();
  EXPECT_THAT(FoldedLines("a.syscap"),
              ElementsAre("app;main;app+0x220;ns::read;do_read_[k] 1", "app;main;onClick_[j] 1"));
  EXPECT_TRUE(Json({"info", "a.syscap"})["started"].is_string());
  EXPECT_THAT(Complaint(file.substr(0, file.size() - 3), 0), HasSubstr("cut short"));
  EXPECT_THAT(Complaint(file.substr(0, 256) + Packed(8L, 0L, 0L), 1),
              HasSubstr("Sysprof capture: the record at offset 256"));
  ExpectSurvivesDamage(file);
}

TEST_F(SysprofCaptures, FollowMappingsOverTime) {
  Add("process", 0, 7, "app");
  Sample(1, 7, {0x1010});
  Map(2, 7, 0x1000, 0x4000, "/gone/old");
  Add("fork", 3, 7, 8);
  // Records need not be in time order.
  Sample(5, 7, {0x2010});
  Map(4, 7, 0x2000, 0x3000, "/gone/new", 0x500);
  Sample(6, 7, {0x3010});
  Sample(7, 8, {0x2010});
  Add("allocation_copy", 8, 7, 7, uint64_t{0x10}, int64_t{64}, &kKernelCode, 1U);
  Finish();
  EXPECT_THAT(FoldedLines("a.syscap", {"--process", "7"}),
              ElementsAre("app;new+0x510 1", "app;old+0x10 1", "app;old+0x2010 1"));
  EXPECT_THAT(FoldedLines("a.syscap", {"--process", "8"}), ElementsAre("app;old+0x1010 1"));
  EXPECT_THAT(Cairn({"info", "a.syscap"}).err, HasSubstr("skipped 1 allocation record"));
}

TEST_F(SysprofCaptures, AreNamedByBuildId) {
  const std::string program = Compile({"renamed.c"}, {"-Wl,--build-id", "-pie", "-fPIE"});
  const std::string symbols = Must({"nm", program});
  const uint64_t touch =
      std::stoull(symbols.substr(symbols.find(" T touch") - 16, 16), nullptr, 16);
  Map(0, 7, 0x100000, 0x200000, program.c_str());
  Sample(1, 7, {0x100000 + touch});
  // Sysprof 45 adds the ID after the path.
  std::string file = Finish();
  const size_t sample = 256 + *reinterpret_cast<const uint16_t*>(&file[256]);
  std::string map =
      file.substr(256, 56) + program + Zeros(1) + "@" + ElfImage::Open(program)->build_id();
  map = Aligned(map + Zeros(1));
  map.replace(0, 2, Packed(static_cast<uint16_t>(map.size())));
  EXPECT_THAT(FoldedFrom(file), ElementsAre(HasSubstr("program+0x")));
  EXPECT_THAT(FoldedFrom(file.replace(256, sample - 256, map)), ElementsAre("unknown;touch 1"));
}

}  // namespace
}  // namespace cairn::test
