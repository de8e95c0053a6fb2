// Whatever a recording lacks is said, and every command says the same.
#include <bpf/bpf.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "capture/events/disk_tracer.h"
#include "support/replay.h"
#include "support/tracing.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

using Losses = Tracing;
FOR_EACH_CAPTURE(Losses);

TEST_P(Losses, ACallThatHasNotReturnedHasNoResult) {
  Must(Recorder({"--stackwalk", "SyscallEnter", "--", "sh", "-c", "exit 0"}));
  const nlohmann::json events = Events("SyscallEnter");
  for (const nlohmann::json& event : events) {
    const nlohmann::json& fields = event["fields"];
    const bool never_returns = fields["syscall"] == "exit_group";
    EXPECT_EQ(fields["open"], never_returns ? 1 : 0) << fields;
    EXPECT_EQ(fields["result"].is_null(), never_returns) << fields;
  }
  EXPECT_THAT(MustCairn({"dump"}), HasSubstr("syscall=exit_group result=none"));
  const nlohmann::json table = Json({"table", "--by", "open,result", "--sort", "open"});
  EXPECT_TRUE(table["rows"].back()["result"].is_null()) << table;
  const nlohmann::json least = Json({"table", "--by", "pid", "--columns", "min:result"});
  EXPECT_GT(least["rows"][0]["min:result"], -4096) << "no error number is lower";
}

TEST_P(Losses, SignalsAndExecAreNoLostExits) {
  Must(Recorder(
      {"--stackwalk", "SyscallEnter", "--", "sh", "-c", "trap : USR1; kill -USR1 $$; exec true"}));
  EXPECT_THAT(MustCairn({"dump"}), testing::ContainsRegex("syscall=rt_sigreturn result=-?[0-9]"));
  const nlohmann::json info = Json({"info"});
  EXPECT_LE(info.value("lost_call_exits", 0), info.value("skipped_probes", 0));
}

TEST_P(Losses, LostMappingEventsAreCountedAndMakeNoWrongStack) {
  Compile({"swapping.c"}, {"-shared", "-fPIC", "-DWORK=work_red"}, "red.so");
  Compile({"swapping.c"}, {"-shared", "-fPIC", "-DWORK=work_blue"}, "blue.so");
  const Outcome outcome = Run(Recorder({"-F", "499", "--", Compile({"swapping.c"}), "starve"}));
  const nlohmann::json info = Json({"info"});
  const uint64_t lost = info.value("lost_mapping_events", 0);
  EXPECT_GT(lost, 1000);
  EXPECT_THAT(outcome.err, HasSubstr(WithCommas(lost) + " mapping events"));
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr(" 0 lost")));
  EXPECT_GT(info["stacks"]["causes"].value("lost_mappings", 0), 100);

  const Stacks stacks = Folded().Physical();
  EXPECT_EQ(stacks.Count("use_red;entry;work_blue|use_blue;entry;work_red"), 0);
  const std::string right = ";(use_red;entry;work_red|use_blue;entry;work_blue)";
  EXPECT_GT(stacks.Count("main;before" + right), 100);
  EXPECT_GT(stacks.Count("main;after" + right), 100);

  // The advice is to let the recorder run.
  const nlohmann::json finding = Json({"doctor"})["findings"].at(0);
  EXPECT_EQ(finding["cause"], "lost_mappings");
  EXPECT_THAT(finding["fix"], HasSubstr("a CPU of its own"));
  Must(Recorder({"-F", "499", "--", "./program"}));
  EXPECT_EQ(Json({"info"})["stacks"]["causes"].value("lost_mappings", 0), 0);
  EXPECT_GT(Folded().Physical().Count("main;during" + right), 100);
}

// Takes up all the room in a process's BPF map of that name, with IDs that no process can have.
void FillMap(pid_t pid, std::string_view name) {
  for (const auto& entry :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/fdinfo", pid))) {
    const std::string text = ReadFile(entry.path()).value_or("");
    const size_t id = text.find("map_id:");
    if (id == std::string::npos) continue;
    const FileDescriptor map(bpf_map_get_fd_by_id(std::stoul(text.substr(id + strlen("map_id:")))));
    bpf_map_info info{};
    uint32_t size = sizeof info;
    if (bpf_obj_get_info_by_fd(map.get(), &info, &size) != 0 || name != info.name) continue;
    const std::vector<char> value(info.value_size);
    for (uint32_t key = 1 << 30; bpf_map_update_elem(map.get(), &key, value.data(), 0) == 0;) ++key;
  }
}

using LossesInKernel = Recording;

TEST_F(LossesInKernel, NoStackBorrowsFramesFromOneThatWasLost) {
  NEEDS_BPF();
  MustCairn({"record", "--capture", "kernel", "--stackwalk", "syscalls:sys_enter_getppid", "--",
             Compile({"two_towers.c"})});
  EXPECT_GT(Json({"info"})["events"][0]["lost"], 100);
  const Stacks stacks = Folded().Physical();
  EXPECT_TRUE(
      AllMatch(stacks.With("second"), "^_start;.*;main;repeat(;second){41,48};[^;]*getppid", 1000));
  EXPECT_TRUE(
      AllMatch(stacks.With("first"), "^_start;.*;main;repeat(;first){41,48};[^;]*getppid", 1000));
}

TEST_F(LossesInKernel, ProcessesPastTheLimitAreCounted) {
  NEEDS_BPF();
  Must({"mkfifo", "go"});
  Child recorder({CairnPath(), "record", "--capture", "kernel", "--", "sh", "-c",
                  "echo started; read line <go; /bin/true; /bin/true; exit"},
                 folder_);
  ASSERT_TRUE(recorder.AwaitOutput("started"));
  FillMap(recorder.pid(), "processes");
  Must({"sh", "-c", "echo >go"});
  EXPECT_THAT(recorder.Wait().err, HasSubstr("events of processes past the limit"));
  EXPECT_GE(Json({"info"})["unfollowed"], 2);
}

// No real disk can be relied on to leave a request unfinished, so this replays the tracepoints.
class DiskRequests : public Replaying {
 protected:
  DiskRequests() : Replaying(0) {}

  void Fire(const Probe& probe, int64_t sector) {
    const Tracepoint tracepoint = tracefs_.Get(probe.name);
    std::vector<uint8_t> payload(tracepoint.fixed_bytes);
    for (const auto& [name, value] :
         {std::pair<std::string, int64_t>{"sector", sector}, {"nr_sector", 8}, {"rwbs", 'W'}}) {
      const TracepointField& field = tracepoint.FieldNamed(name);
      std::memcpy(&payload.at(field.offset), &value, std::min<size_t>(field.size, sizeof value));
    }
    probe.handle({.stack = {Tick(), {1, 1}}, .payload = payload});
  }

  Tracefs tracefs_;
};

TEST_F(DiskRequests, OneThatHasNotFinishedIsOpen) {
  SKIP_UNLESS(geteuid() == 0, "root, for tracepoints");
  FollowedTasks followed;
  TraceContext context{ingest_, followed, tracefs_};
  const std::vector<WantedEvent> wanted = {{"Write", DiskRecipe::kWrite, false}};
  const std::unique_ptr<Tracer> tracer = TraceDisks(wanted, context);
  Fire(context.probes.at(0), 100);
  Fire(context.probes.at(0), 200);
  Fire(context.probes.at(1), 100);
  tracer->Finish(Tick());
  ingest_.Finish();
  const Profile profile = std::move(builder_).Finish();
  std::map<int64_t, int64_t> open_by_sector;
  OrderedScan(*profile.FindEvents("Write"), {Columns::All()})
      .ForEachRow([&](const EventBlock& block, size_t row) {
        enum : uint8_t { kSector = 3, kOpen };
        open_by_sector[block.values[kSector][row]] = block.values[kOpen][row];
      });
  EXPECT_EQ(open_by_sector, (std::map<int64_t, int64_t>{{100, 0}, {200, 1}}));
}

TEST_P(Losses, RecordInfoAndDoctorGiveOneShareOfWholeStacks) {
  // The limit breaks the deeper stacks, and each kind of event has its own share of those.
  const Outcome outcome =
      Run(Recorder({"--max-depth", "6", "--stackwalk", "Profile+CSwitch+ReadyThread+SyscallEnter",
                    "--", program_, "block"}));
  const nlohmann::json stacks = Json({"info"})["stacks"];
  const uint64_t count = stacks["count"];
  const uint64_t broken = stacks["broken"];
  ASSERT_GT(broken, 0);
  ASSERT_LT(broken, count);
  EXPECT_THAT(outcome.err, HasSubstr(WholeShare(count - broken, count) + " whole"));
  const nlohmann::json doctor = Json({"doctor"});
  EXPECT_EQ(doctor["stacks"], count);
  EXPECT_EQ(doctor["broken"], broken);
}

TEST_P(Losses, ARecorderInATimeNamespaceKeepsItsTimes) {
  for (const std::string offset : {"1000", "-1"}) {
    Must(Words{"unshare", "--time", "--fork", "--monotonic=" + offset} +
         Recorder(
             {"--heap", "--stackwalk", "Profile", "--", Compile({"shapes.c"}), "plain", "300"}));
    const double duration = Json({"info"})["duration_s"];
    const nlohmann::json samples = Events("Profile");
    ASSERT_GT(samples.size(), 100);
    EXPECT_GT(samples.back()["time_s"], samples.front()["time_s"].get<double>() + 0.2);
    EXPECT_LE(samples.back()["time_s"], duration);
  }
}

}  // namespace
}  // namespace cairn::test
