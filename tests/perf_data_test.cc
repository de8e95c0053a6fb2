#include <absl/strings/str_join.h>
#include <linux/perf_event.h>
#include <re2/re2.h>
#include <zstd.h>

#include "profile/scan.h"
#include "support/foreign_file.h"
#include "support/machine.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Counts = std::map<std::string, int>;

// Files that the installed perf records.
class PerfRecordings : public ForeignFile {
 protected:
  void SetUp() override {
    NEEDS_TOOL("perf");
    NEEDS_PERF_EVENTS();
  }

  void PerfRecord(const Words& flags, const Words& command) const {
    // perf's usual ring holds eight copies of a stack, so on a busy machine it would lose samples
    // and mappings. Only root may have one this large.
    const Words ring = geteuid() == 0 ? Words{"-m", "32M"} : Words{};
    Must(Words{"perf", "record", "-q", "-N", "-o", "perf.data"} + ring + flags + Words{"--"} +
         command);
  }

  // The events of each name, as perf counts them.
  Counts PerfCounts() const {
    Counts counts;
    for (const std::string& line :
         SortedLines(Must({"perf", "script", "-i", "perf.data", "-G", "-F", "event"}))) {
      std::string name;
      if (RE2::PartialMatch(line, R"((\S+?)(?::u)?:\s*$)", &name))
        ++counts[name == "cpu-clock" ? "Profile" : name];
    }
    return counts;
  }

  const Words query_ = {
      "sqlite3", ":memory:",
      "with recursive c(i) as (select 1 union all select i + 1 from c where i < 200000) "
      "select count(distinct printf('%x', i * 7919 % 100003)) from c"};
};

TEST_F(PerfRecordings, WalksStackCopiesAsPerfDoes) {
  NEEDS_TOOL("sqlite3");
  PerfRecord({"-e", "cpu-clock:u", "-F", "499", "--call-graph", "dwarf,65528"}, query_);
  // Each sample as the files and file offsets of its frames, from the leaf.
  std::vector<Words> theirs;
  std::vector<std::array<uint64_t, 3>> mappings;
  for (const auto line : absl::StrSplit(Must({"perf", "script", "-i", "perf.data", "--no-inline",
                                              "--show-mmap-events", "-F", "tid,ip,dso"}),
                                        '\n')) {
    std::array<uint64_t, 3> mapping{};
    uint64_t address = 0;
    std::string file;
    if (RE2::PartialMatch(std::string(line), R"(PERF_RECORD_MMAP.*\[(\w+)\((\w+)\) @ (\w+))",
                          RE2::CRadix(mapping.data()), RE2::CRadix(&mapping[1]),
                          RE2::CRadix(&mapping[2]))) {
      mappings.push_back(mapping);
    } else if (RE2::FullMatch(std::string(line), R"(\t\s*(\w+) \((.*)\))", RE2::Hex(&address),
                              &file)) {
      // Some versions of perf print the offset, and others the address.
      for (const auto& [start, size, offset] : mappings) {
        if (address - start < size) address += offset - start;
      }
      theirs.back().push_back(fmt::format("{} {:x}", file, address));
    } else if (!line.empty()) {
      theirs.emplace_back();
    }
  }
  const Profile profile = OpenProfile(Path("perf.data"), {});
  const EventTable samples = Gather(profile.events.at(0));
  ASSERT_EQ(samples.size(), theirs.size());
  size_t compared = 0;
  for (size_t row = 0; row < samples.size(); ++row) {
    // Only where perf reached the program's entry does it know the answer.
    if (theirs[row].size() < 4 || theirs[row].back().find("bin/sqlite3 ") == std::string::npos ||
        theirs[row].end()[-2].find("libc.so") == std::string::npos) {
      continue;
    }
    Words ours;
    for (const FrameId id : profile.FramesOf(samples.stacks[row])) {
      const ModuleIdentity& module = profile.modules[profile.frames[id].module].identity;
      const auto image = FindBinary(module, {});
      const ModuleAddress address = profile.frames[id].inside();
      const Segment& code = *image->SegmentAt(address);
      ours.insert(ours.begin(), fmt::format("{} {:x}", module.path,
                                            code.offset.value + (address - code.range.start)));
    }
    EXPECT_EQ(ours, theirs[row]);
    ++compared;
  }
  EXPECT_GT(compared, samples.size() * 8 / 10);
}

TEST_F(PerfRecordings, WalksAssemblyWithoutUnwindInfo) {
  NEEDS_TOOL("cjpeg");
  std::string pixels(2048 * 2048 * 3, 0);
  std::ranges::generate(pixels, std::minstd_rand());
  PerfRecord({"-e", "cpu-clock:u", "-F", "1999", "--call-graph", "dwarf,65528"},
             {"cjpeg", "-outfile", "/dev/null", Write("noise.ppm", "P6 2048 2048 255\n" + pixels)});
  const Stacks stacks(MustCairn({"export", "perf.data"}));
  EXPECT_TRUE(AllMatch(stacks.With("libjpeg"), "^cjpeg;_start;", 10));
}

TEST_F(PerfRecordings, CountsEachEventInEveryForm) {
  NEEDS_TOOL("sqlite3");
  const Words events = {"-e", "cpu-clock:u", "-e", "page-faults:u", "-g"};
  for (const Words& form : {Words{}, Words{"-z"}, Words{"--buildid-mmap"}}) {
    PerfRecord(events + form, query_);
    EXPECT_EQ(EventCounts("perf.data"), PerfCounts());
  }
  Write("script", Must({"perf", "script", "-i", "perf.data"}));
  EXPECT_EQ(EventCounts("script"), PerfCounts());
  EXPECT_THAT(Complaint(Read("perf.data").substr(0, Read("perf.data").size() / 2), 0),
              HasSubstr("cut short"));

  const std::string piped =
      Must(Words{"sh", "-c", "perf record -q -N -o - \"$@\" | tee perf.data | \"$0\" export -",
                 CairnPath()} +
           events + Words{"--", "sh", "-c", "\"$@\" >/dev/null", "sh"} + query_);
  EXPECT_EQ(Stacks(piped).Count(), PerfCounts()["Profile"]);
  EXPECT_GT(Stacks(piped).Count("sqlite3VdbeExec"), 0);
}

TEST_F(PerfRecordings, ReadsTracepointsAndNamesTheKernel) {
  const Words record = {"perf",
                        "record",
                        "-q",
                        "-N",
                        "-g",
                        "-e",
                        "sched:sched_process_exec",
                        "-e",
                        "syscalls:sys_enter_write",
                        "--",
                        "/bin/echo",
                        "four"};
  SKIP_UNLESS(Run(record).status == 0, "the right to use tracepoints");
  EXPECT_THAT(MustCairn({"dump", "perf.data", "--event", "sched:sched_process_exec"}),
              HasSubstr("/bin/echo"));
  EXPECT_THAT(FoldedLines("perf.data"), ElementsAre(HasSubstr("execve")));
  // Its field `count` is no weight.
  EXPECT_EQ(EventCounts("perf.data")["syscalls:sys_enter_write"], 1);
}

TEST_F(PerfRecordings, GeneratedCodeThatCannotBeReadIsLeftByItsFramePointer) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  PerfRecord({"-e", "cpu-clock:u", "--call-graph", "dwarf,32768"},
             {Compile({"x86_64/own_fibers.c"}, {"-fno-omit-frame-pointer"}), "stale"});
  EXPECT_TRUE(AllMatch(Stacks(MustCairn({"export", "perf.data"})).With("work_in_fiber"),
                       "_start;.*main;call_generated;[^;]*;work_in_fiber", 100));
}

// Each page fault is a sample, so no load can change what these recordings hold.
class PerfFaults : public PerfRecordings {
 protected:
  void RecordFaults(const Words& flags, const Words& names) const {
    const std::string program = Compile({"renamed.c"}, {"-g", "-fno-omit-frame-pointer"});
    PerfRecord(Words{"-e", "page-faults:u", "-c", "1", "--sample-cpu"} + flags,
               Words{program} + names);
  }

  std::string Script(const Words& flags) const {
    return Write("script", Must(Words{"perf", "script", "-i", "perf.data"} + flags));
  }
};

TEST_F(PerfFaults, AreReadFromTheFolderOfSeveralWriters) {
  for (const Words& form : {Words{}, Words{"-z"}}) {
    Must({"rm", "-rf", "perf.data"});
    RecordFaults(Words{"--threads", "-g"} + form, {"one", "two"});
    EXPECT_EQ(EventCounts("perf.data"), PerfCounts());
    EXPECT_GE(Stacks(MustCairn({"export", "perf.data"})).Count(";touch"), 2);
  }
  EXPECT_THAT(Cairn({"info", "perf.data/data"}).err, HasSubstr("name the folder"));
  Must({"mv", "perf.data/data.0", "perf.data/data.4000"});
  EXPECT_THAT(Cairn({"info", "perf.data"}).err, HasSubstr("data.0 is missing"));
}

TEST_F(PerfFaults, OtherFieldsOfTheScriptChangeNoStack) {
  const Words more = {"-d",
                      "-W",
                      "-k",
                      "monotonic",
                      "--user-regs=sp",
                      "--intr-regs=sp",
                      "--data-page-size",
                      "--code-page-size"};
  const bool has_physical = geteuid() == 0;
  Words fields = {"+pid",    "+tod",     "+misc",    "+addr",           "+data_src",
                  "+weight", "+ins_lat", "+flags",   "+iregs",          "+uregs",
                  "+insn",   "+insnlen", "+srccode", "+data_page_size", "+code_page_size"};
  if (has_physical) fields.emplace_back("+phys_addr");
  fields.push_back(absl::StrJoin(fields, ","));
  fields = fields + Words{"-time",           "-tid",
                          "-period",         "-event",
                          "-symoff",         "-time,+tod,+misc",
                          "-tid,-cpu,+misc", "-event,-period,+addr",
                          "-event,+weight"};
  RecordFaults(more + Words{"-g"} + (has_physical ? Words{"--phys-data"} : Words{}),
               {"one", "two"});
  for (const Words& form : {Words{}, Words{"-G"}}) {
    const Words expected = FoldedLines(Script(form));
    EXPECT_THAT(expected, testing::Contains(testing::MatchesRegex("two;(.*;)?touch [0-9]+")));
    EXPECT_EQ(FoldedLines(Script(form + Words{"--header", "-I"})), expected);
    for (const std::string& field : fields) {
      EXPECT_EQ(FoldedLines(Script(form + Words{"-F", field})), expected) << field;
    }
  }
  Script({"-G", "-F", "+srcline,+uregs", "--comms", "two", "--symbols", "touch"});
  EXPECT_THAT(MustCairn({"table", "script", "--by", "line", "--csv"}), HasSubstr("renamed.c:5"));
}

TEST_F(PerfFaults, ThreadsOfTheScriptMayHaveAnyName) {
  const Words names = {
      "#first", "# two", "a;b",          "x 1.5: y", "a 1 b: c",   "worker 7",        "12", "add",
      "[3]",    "U",     "a [001] 2.0:", "|4",       "two\nlines", "fifteen letters", ""};
  RecordFaults({"-g"}, names);
  const std::set<std::string> expected(names.begin(), names.end());
  for (const Words& flags : {Words{}, Words{"-G"}, Words{"-F", "+pid,+misc"}, Words{"-F", "-time"},
                             Words{"-F", "-cpu,-period"}}) {
    const Profile profile = OpenProfile(Script(flags), {});
    std::set<std::string> found;
    for (const Thread& thread : profile.threads) found.insert(thread.name);
    found.erase("program");
    EXPECT_EQ(found, expected) << absl::StrJoin(flags, " ");
    EXPECT_EQ(EventCounts("script"), PerfCounts());
  }
  // Each must also be known as the first line of a file.
  Script({"-F", "-cpu"});
  const std::string text = Read("script");
  for (const std::string& name : names) {
    if (name.empty()) continue;
    const Profile profile =
        OpenProfile(Write("part", text.substr(text.find("\n\n" + name + " "))), {});
    EXPECT_EQ(profile.threads.at(0).name, name);
  }
}

TEST_F(PerfFaults, TheScriptMayHaveFewColumns) {
  RecordFaults({"-g"}, {"one", "worker 7", "PERF_RECORD_X", "# x", "a:b: c", "sshd:", "123"});
  const auto table = [&](const Words& flags, const std::string& keys) {
    return MustCairn({"table", Script(flags), "--by", keys, "--csv"});
  };
  for (const Words& form : {Words{}, Words{"-G"}}) {
    for (const std::string fields : {"", "period,", "event,", "tid,", "comm,", "comm,event,",
                                     "comm,pid,tid,period,", "comm,tid,dso,srcline,"}) {
      EXPECT_EQ(table(form + Words{"-F", fields + "ip,sym"}, "stack"),
                table(form + Words{"-F", fields + "time,ip,sym"}, "stack"))
          << fields;
    }
    EXPECT_EQ(
        Json({"top", Script(form + Words{"-F", "period,event,ip,sym"}), "--weight", "period"}),
        Json(
            {"top", Script(form + Words{"-F", "time,period,event,ip,sym"}), "--weight", "period"}));
    EXPECT_THAT(table(form + Words{"-F", "comm,ip,sym"}, "thread"),
                testing::AllOf(HasSubstr("\nsshd:"), HasSubstr("\n123")));
    for (const std::string fields : {"comm,period", "comm,misc,ip,sym"}) {
      EXPECT_EQ(Json({"top", Script(form + Words{"-F", fields})})["total"],
                Json({"top", Script(form)})["total"])
          << fields;
    }
    Script(form + Words{"-F", "comm,tid,ip,sym"});
    EXPECT_THAT(Complaint(Read("script") + "Check IO/CPU overload!\n", 1), HasSubstr("neither"));
    EXPECT_EQ(table(form + Words{"-F", "comm,tid,ip,sym", "--show-task-events"}, "thread,stack"),
              table(form + Words{"-F", "comm,tid,ip,sym"}, "thread,stack"));
    for (const std::string fields : {"comm,tid", "comm,tid,ip,sym", "comm,tid,period"}) {
      EXPECT_EQ(table(form + Words{"-F", fields}, "thread"),
                table(form + Words{"-F", fields + ",time"}, "thread"))
          << fields;
    }
  }
}

// Files in the pipe form that are made here, for what the installed perf or kernel may lack.
class MadePerfData : public ForeignFile {
 protected:
  static constexpr uint64_t kKernelCode = 0xffffffff81000000;

  static std::string Rec(uint32_t type, const std::string& body, uint16_t misc = 0) {
    return Packed(type, misc, static_cast<uint16_t>(body.size() + 8), body);
  }
  // A record other than a sample, of task 5.
  static std::string Side(uint32_t type, const std::string& body, uint64_t time = 0) {
    return Rec(type, Packed(Aligned(body), 5, 5, time));
  }
  static std::string Start(uint64_t more = 0, const std::string& machine = "x86_64") {
    perf_event_attr event{.type = PERF_TYPE_SOFTWARE, .size = sizeof event};
    event.sample_period = 1000;
    event.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | more;
    event.sample_id_all = 1;
    event.sample_regs_user = (uint64_t{1} << 33) - 1;
    return "PERFILE2" + Packed(16L) + Rec(64, Packed(event, 1L)) +
           Rec(80, Packed(6L, 12, machine, Zeros(12 - machine.size()))) +
           Side(PERF_RECORD_COMM, Packed(5, 5, "app")) +
           Side(PERF_RECORD_MMAP, Packed(5, 5, 0x10000L, 0x1000L, 0L, "/gone/app"));
  }
  static std::string Chain(uint64_t time, const std::vector<uint64_t>& chain,
                           const std::string& rest = "") {
    std::string body = Packed(5, 5, time, chain.size());
    for (const uint64_t entry : chain) body += Packed(entry);
    return Rec(PERF_RECORD_SAMPLE, body + rest);
  }
  static std::string Deferring(uint64_t time, uint64_t cookie) {
    return Chain(time, {PERF_CONTEXT_KERNEL, kKernelCode, static_cast<uint64_t>(-640), cookie});
  }
};

TEST_F(MadePerfData, JoinsDeferredChainsByCookie) {
  const std::string file = Start() + Deferring(10, 6) + Deferring(20, 7) + Deferring(30, 7) +
                           Side(22, Packed(7L, 2L, 0x10010L, 0x10020L), 40);
  EXPECT_THAT(FoldedFrom(file),
              ElementsAre("app;[broken];[kernel]+0xffffffff81000000_[k] 1",
                          "app;app+0x20;app+0x10;[kernel]+0xffffffff81000000_[k] 2"));
  ExpectSurvivesDamage(file);
}

TEST_F(MadePerfData, OrdersRecordsAcrossRounds) {
  const std::string file =
      Start() + Chain(30, {PERF_CONTEXT_USER, 0x20010}) + Rec(68, "") +
      Side(PERF_RECORD_MMAP, Packed(5, 5, 0x20000L, 0x1000L, 0L, "/gone/late"), 20) + Rec(68, "");
  EXPECT_THAT(FoldedFrom(file), ElementsAre("app;late+0x10 1"));
}

TEST_F(MadePerfData, JoinsRecordsAcrossBothKindsOfCompressedRecord) {
  const std::string plain =
      Chain(10, {PERF_CONTEXT_USER, 0x10010}) + Chain(20, {PERF_CONTEXT_USER, 0x10010});
  std::string packed(ZSTD_compressBound(plain.size()), 0);
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  const std::string file = Start() + Rec(81, packed.substr(0, 20)) +
                           Rec(83, Aligned(Packed(packed.size() - 20, packed.substr(20))));
  EXPECT_THAT(FoldedFrom(file), ElementsAre("app;app+0x10 2"));
  ExpectSurvivesDamage(file);
}

TEST_F(MadePerfData, OrdersRecordsAcrossTheFilesOfAFolder) {
  // Enough to be delivered in several batches. The first file's samples need the second's mapping.
  constexpr uint64_t kEach = 6000;
  std::string first;
  std::string second;
  for (uint64_t time = 1; time <= kEach; ++time) {
    first += Chain(10 * time + 1, {PERF_CONTEXT_USER, 0x10010});
    second += Chain(10 * time + 2, {PERF_CONTEXT_USER, 0x10010});
    if (time == 100) {
      second +=
          Side(PERF_RECORD_MMAP, Packed(5, 5, 0x10000L, 0x1000L, 0L, "/gone/new"), 10 * time + 3);
    }
  }
  Must({"mkdir", "folder"});
  Write("folder/data", Start());
  Write("folder/data.0", first);
  Write("folder/data.1", second);
  EXPECT_THAT(FoldedLines("folder"), ElementsAre("app;app+0x10 200", "app;new+0x10 11800"));
  Write("folder/data.1", second.substr(0, second.size() - 1));
  EXPECT_THAT(Cairn({"info", "folder"}).err, HasSubstr("cut short"));
  Write("folder/data.1", Zeros(8));
  EXPECT_THAT(Cairn({"info", "folder"}).err, HasSubstr("offset 0 of data.1"));
}

TEST_F(MadePerfData, CountsWhatIsLostOrUnknown) {
  const std::string file = Start() + Chain(10, {}) + Side(PERF_RECORD_LOST, Packed(1L, 3L), 20) +
                           Side(PERF_RECORD_LOST_SAMPLES, Packed(4L), 30) + Rec(50, Zeros(8)) +
                           Rec(200, "");
  EXPECT_THAT(Complaint(file, 0), HasSubstr("skipped 2 unknown records"));
  EXPECT_EQ(EventCounts("input", "lost")["Profile"], 7);
  EXPECT_THAT(Complaint(file + Zeros(16), 1),
              HasSubstr(fmt::format("perf.data: the record at offset {}", file.size())));
}

TEST_F(MadePerfData, WalksAarch64Registers) {
  NEEDS_TOOL("clang-19");
  NEEDS_TOOL("ld.lld");
  Write("arm.s", R"(
    .globl _start
    .type _start, %function
    .type leaf, %function
    _start: .cfi_startproc; .cfi_undefined x30; bl leaf; b _start; .cfi_endproc; .size _start, 8
    leaf: .cfi_startproc; nop; ret; .cfi_endproc; .size leaf, 8
  )");
  Must({"clang-19", "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,--section-start=.text=0x10800,-z,max-page-size=4096", "arm.s", "-o", "arm"});
  const auto image = ElfImage::Open(Path("arm"));
  const Segment& code = *image->SegmentAt(ModuleAddress(0x10800));
  std::array<uint64_t, 33> registers{};
  registers[30] = 0x10804;
  registers[31] = 0x7000;
  registers[32] = 0x10808;
  const std::string file =
      Start(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER, "aarch64") +
      Side(PERF_RECORD_MMAP,
           Packed(5, 5, 0x10000L, 0x1000L, code.offset.value / 4096 * 4096, Path("arm"), '\0')) +
      Chain(10, {}, Packed(uint64_t{PERF_SAMPLE_REGS_ABI_64}, registers, 64L, Zeros(64), 64L));
  EXPECT_THAT(FoldedFrom(file), ElementsAre("app;_start;leaf 1"));
}

}  // namespace
}  // namespace cairn::test
