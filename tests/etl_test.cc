#include "formats/etl/decompress.h"
#include "support/foreign_file.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Traces that are made here. A tick is a microsecond. Process 4 is app.exe, with threads 1 and 2.
class MadeEtl : public ForeignFile {
 protected:
  static constexpr uint64_t kApp = 0x400000;
  static constexpr uint64_t kStart = 133'444'736'000'000'000;  // 2023-11-14 22:13:20 UTC.
  static constexpr uint64_t kNt = 0xfffff80000000000;

  static constexpr const char* kCommandLine =
      R"x("C:\My Apps\app.exe"  plain "two words" "" a\\b \"q\" "c:\end\\" "say ""hi""")x";

  static std::string Wide(const std::string& text) {
    std::string wide;
    for (const char c : text) wide += {c, '\0'};
    return wide + Zeros(2);
  }
  // With and without a thread in the header.
  static std::string System(uint16_t hook, uint64_t time, uint32_t tid,
                            const std::string& payload) {
    return Aligned(Packed(uint16_t{3}, '\x02', '\xc0', static_cast<uint16_t>(32 + payload.size()),
                          hook, tid, 4, time, 0L, payload));
  }
  static std::string Info(uint16_t hook, uint64_t time, const std::string& payload) {
    return Aligned(Packed(uint16_t{2}, '\x11', '\xc0', static_cast<uint16_t>(16 + payload.size()),
                          hook, time, payload));
  }
  static std::string Buffer(const std::string& records, uint16_t flags = 0, size_t unpacked = 0) {
    const auto size = static_cast<uint32_t>(72 + records.size());
    return Packed(size, static_cast<uint32_t>(72 + unpacked), Zeros(36), 3, size, flags,
                  uint16_t{0}, Zeros(16), records);
  }
  static std::string Loaded(uint64_t base, uint32_t pid, const std::string& path) {
    return System(0x1404, 9000, 1, Packed(base, 0x1000L, pid, Zeros(36), Wide(path)));
  }
  // Tasks and images are described only at the end, as in a circular trace.
  static std::string Rundown() {
    const std::string ids =
        Packed(0xb3e675d7, uint16_t{0x2554}, uint16_t{0x4f18}, 0xde6025736227'0b83);
    const std::string pdb = Packed(kApp, 4, 0x01234567, uint16_t{0x89ab}, uint16_t{0xcdef},
                                   0x0807060504030201L, 26, "app.pdb");
    return System(0x0304, 9000, 1, Packed(0L, 4, 3, Zeros(20), "app.exe", Wide(kCommandLine))) +
           System(0x0504, 9000, 1, Packed(4, 1, Zeros(64))) +
           System(0x0504, 9000, 1, Packed(4, 2, Zeros(64), Wide("worker"))) +
           Aligned(Packed(static_cast<uint16_t>(48 + pdb.size()), '\x14', '\xc0', 36, -1, 4, 9000L,
                          ids, 0L, pdb)) +
           Loaded(kApp, 4, "\\Device\\Disk\\app.exe") +
           Loaded(kNt, 0, "\\SystemRoot\\ntoskrnl.exe");
  }
  static std::string File(const std::string& records, const std::string& more_buffers = "") {
    const std::string header = Packed(Zeros(48), 2, Zeros(204), 1'000'000L, kStart, 1, 0);
    return Buffer(System(0, 0, 0, header)) + Buffer(records) + more_buffers + Buffer(Rundown());
  }
  static std::string Tick(uint64_t time, uint32_t tid, uint64_t ip, char flags = 0) {
    return Info(0x0f2e, time, Packed(ip, tid, uint16_t{1}, flags, '\0'));
  }
  static std::string Walk(uint64_t time, uint32_t tid, const auto&... addresses) {
    return Info(0x1820, time, Packed(time, 4, tid, addresses...));
  }
  static std::string Switch(uint64_t time, uint32_t from, uint32_t to, char state) {
    return Info(0x0524, time, Packed(to, from, Zeros(6), state, Zeros(9)));
  }
};

TEST_F(MadeEtl, HasItsDateAndItsProcessesParentsAndCommandLines) {
  const nlohmann::json info = Json({"info", Write("input", File(Tick(10, 1, kApp + 1)))});
  EXPECT_EQ(Must({"date", "+%s", "-d", info.at("started")}), "1700000000\n");
  EXPECT_EQ(info["processes"][0]["parent"], 3);
  EXPECT_EQ(info["processes"][0]["command_line"],
            (Words{R"(C:\My Apps\app.exe)", "plain", "two words", "", R"(a\\b)", R"("q")",
                   R"(c:\end\)", R"(say "hi")"}));
}

TEST_F(MadeEtl, JoinsHalvesAndKeys) {
  const auto keyed = [](uint64_t time) { return Info(0x1826, time, Packed(time, 4, 1, 77L)); };
  const std::string file =
      File(Tick(10, 1, kNt + 1) + Walk(10, 1, kNt + 1) + Tick(20, 1, kNt + 2) +
           Walk(20, 1, kNt + 2, kNt + 3) + keyed(20) +
           Info(0x1823, 25, Packed(77L, kApp + 1, kApp + 2)) + Tick(30, 1, kApp + 4) + keyed(30) +
           Info(0x1824, 35, Packed(77L, kApp + 4)) + Tick(40, 2, kApp + 5) + Tick(50, 0, kNt + 6) +
           Tick(60, 0, kNt + 7, 1) + Info(0x0999, 70, ""));
  EXPECT_THAT(
      FoldedFrom(file),
      ElementsAre("Idle;ntoskrnl.exe+0x7_[k] 1",
                  "app.exe;app.exe+0x2;app.exe+0x1;ntoskrnl.exe+0x1_[k] 1",
                  "app.exe;app.exe+0x2;app.exe+0x1;ntoskrnl.exe+0x3_[k];ntoskrnl.exe+0x2_[k] 1",
                  "app.exe;app.exe+0x4 1", "app.exe;app.exe+0x5 1"));
  EXPECT_THAT(FoldedFrom(file, {"--thread", "worker", "--weight", "cpu"}),
              ElementsAre("app.exe;app.exe+0x5 1000"));
  EXPECT_EQ(OpenProfile(Path("input"), {}).modules.at(0).identity.build_id,
            "0123456789abcdef01020304050607081a");
  EXPECT_EQ(EventCounts("input", "lost")["Profile"], 2);
  EXPECT_THAT(Complaint(file, 0), HasSubstr("skipped 1 unknown record"));
  EXPECT_THAT(Complaint(file.substr(0, file.size() - 30), 0), HasSubstr("cut short"));
  EXPECT_THAT(Complaint(File(Info(0x0f2e, 1, "")), 1),
              HasSubstr("ETL: a record of type 0x0f2e in the buffer at offset"));
  ExpectSurvivesDamage(file);
}

TEST_F(MadeEtl, WaitsHaveTheArrivingStackAndTheWaker) {
  const std::string file =
      File(Switch(100, 1, 2, 5) + Info(0x0532, 400, Packed(1, 0)) + Walk(400, 2, kApp + 2) +
           Switch(450, 2, 1, 4) + Walk(450, 1, kApp + 1));
  EXPECT_THAT(FoldedFrom(file, {"--event", "CSwitch", "--weight", "wait"}),
              ElementsAre("app.exe;app.exe+0x1 300"));
  EXPECT_THAT(FoldedFrom(file, {"--event", "CSwitch", "--weight", "ready"}),
              ElementsAre("app.exe;app.exe+0x1 50"));
  EXPECT_THAT(MustCairn({"waits", "input"}),
              testing::AllOf(HasSubstr("worker"), HasSubstr("app.exe+0x2")));
  ExpectSurvivesDamage(file);
}

TEST_F(MadeEtl, ExpandsCompactSwitches) {
  // Thread 1 waits at 100, the idle thread leaves at 350, and thread 1 is preempted at 400.
  const std::string packets =
      Packed(2 | 6 << 9 | 100 << 15, uint16_t{250 << 2}, 3 | 50 << 2, 40 << 4);
  const std::string file =
      File(Info(0x0525, 500, Packed(0L, 1, Zeros(76), packets)) + Walk(350, 1, kApp + 1));
  EXPECT_THAT(FoldedFrom(file, {"--event", "CSwitch", "--weight", "wait"}),
              ElementsAre("app.exe;app.exe+0x1 250"));
}

TEST_F(MadeEtl, HeapsAreKnownByTheirHandles) {
  const auto alloc = [](uint64_t time, int64_t heap, int64_t bytes, int64_t address) {
    return System(0x1021, time, 1, Packed(heap, bytes, address, 0)) + Walk(time, 1, kApp + time);
  };
  const auto release = [](uint64_t time, int64_t address) {
    return System(0x1024, time, 1, Packed(0xa0L, address, 0));
  };
  const auto resize = [](uint64_t time, int64_t to, int64_t from, int64_t bytes) {
    return System(0x1022, time, 1, Packed(0xa0L, to, from, bytes, 0L, 0)) +
           Walk(time, 1, kApp + time);
  };
  const std::string file =
      File(alloc(1, 0xa0, 10, 100) + alloc(2, 0xb0, 20, 200) + release(3, 999) +
           resize(4, 100, 100, 30) + alloc(5, 0xa0, 40, 300) + release(6, 100) +
           resize(7, 300, 100, 40) + alloc(8, 0xc0, 50, 400) + System(0x1023, 9, 1, Packed(0xc0L)));
  EXPECT_THAT(FoldedFrom(file, {"--weight", "outstanding"}),
              ElementsAre("app.exe;app.exe+0x2 20", "app.exe;app.exe+0x5 40"));
  EXPECT_EQ(EventCounts("input")["Heap"], 5);
  EXPECT_THAT(MustCairn({"table", "input", "--by", "heap"}), HasSubstr("0xb0"));
  ExpectSurvivesDamage(file);
}

TEST_F(MadeEtl, DiskRequestsHaveTheStackOfTheirStart) {
  const std::string file = File(System(0x010c, 10, 1, Packed(55L, 1)) + Walk(10, 1, kApp + 1) +
                                Info(0x010a, 90, Packed(0, 0, 4096, 0, 0L, 66L, 55L, 80L, 1)) +
                                Info(0x0220, 95, Packed(5L, 0L, kApp, 66L, 2, 512)) +
                                Info(0x0424, 99, Packed(66L, Wide("data.bin"))));
  EXPECT_THAT(FoldedFrom(file, {"--event", "DiskReadInit", "--weight", "bytes"}),
              ElementsAre("app.exe;app.exe+0x1 4096"));
  EXPECT_THAT(MustCairn({"dump", "input", "--event", "HardFault"}), HasSubstr("data.bin"));
}

TEST_F(MadeEtl, ReadsCompressedBuffers) {
  // 32 literal bytes, and then a copy of them.
  const std::string packed =
      Packed(0, Tick(10, 1, kApp + 1), 1U << 31, uint16_t{31 << 3 | 7}, '\x0f', '\x07');
  EXPECT_THAT(FoldedFrom(File("", Buffer(packed, 0x40, 64))), ElementsAre("app.exe;app.exe+0x1 2"));
  EXPECT_THAT(Complaint(File("", Buffer(packed, 0x40, 1 << 30)), 1), HasSubstr("limit"));
}

TEST(EtlCompression, EachAlgorithmRepeatsWhatItWrote) {
  const auto unpack = [](etl::Compression algorithm, const std::string& packed, size_t size) {
    return std::string(AsText(etl::Decompress(algorithm, AsBytes(packed), size)));
  };
  using enum etl::Compression;
  EXPECT_EQ(unpack(kXpress, Packed(1 << 30, 'a', uint16_t{7}, '\x0f', '\xff', uint16_t{296}), 300),
            std::string(300, 'a'));
  EXPECT_EQ(unpack(kLznt1, Packed(uint16_t{0xb004}, '\x04', 'a', 'b', uint16_t{0x1002}), 7),
            "abababa");
  // The codes are 0 for 'a', 10 for 'b', and 11 for five bytes from two back, with one more bit.
  std::string table = Zeros(256);
  table['a' / 2] = 0x10;
  table['b' / 2] = 2;
  table[(256 + 16 + 2) / 2] = 2;
  EXPECT_EQ(unpack(kXpressHuffman, Packed(table, uint16_t{0b0'10'11'0 << 10}, 0), 7), "abababa");
  EXPECT_THROW(unpack(kXpress, Packed(1U << 31, uint16_t{0}), 3), Error);
}

}  // namespace
}  // namespace cairn::test
