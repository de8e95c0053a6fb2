#include "ingest/process_details.h"

#include <gmock/gmock.h>

namespace cairn {
namespace {

using testing::ElementsAre;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

const std::string kContainerId = std::string(32, 'a') + std::string(32, '7');

TEST(CommandLineBytes, KeepEmptyWords) {
  EXPECT_THAT(SplitCommandLine("cc\0\0a b\0\0"s), ElementsAre("cc", "", "a b", ""));
  EXPECT_THAT(SplitCommandLine("rewritten title"), ElementsAre("rewritten title"));
  EXPECT_THAT(SplitCommandLine(""), ElementsAre());
}

TEST(CommandLineBytes, AreMarkedOnlyIfTheyWereCut) {
  const std::string fills(kMaxCommandLineBytes - 1, 'x');
  EXPECT_THAT(SplitCommandLine(fills + '\0'), ElementsAre(fills));
  EXPECT_THAT(SplitCommandLine(fills + "\0y"s), ElementsAre(fills, kCutShortWord));
  EXPECT_THAT(SplitCommandLine(fills + "yz"), ElementsAre(fills + "y", kCutShortWord));
}

TEST(Containers, OfEnginesAreKnownByTheirIds) {
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {"/docker/", ""},
           {"/system.slice/docker-", ".scope"},
           {"/system.slice/docker-", ".scope/init.scope"},
           {"/../docker-", ".scope"},
           {"/machine.slice/libpod-", ".scope/container"},
           {"/libpod_parent/libpod-", ""},
           {"/system.slice/web.service/libpod-payload-", ""},
           {"/kubepods/burstable/pod0b1c-22/", ""},
           {"/kubepods.slice/kubepods-pod0b1c_22.slice/cri-containerd-", ".scope"},
           {"/system.slice/containerd.service/kubepods-pod0b1c_22.slice:cri-containerd:", ""},
           {"/kubepods.slice/kubepods-pod0b1c_22.slice/crio-", ".scope"},
           {"/docker/" + std::string(64, 'b') + "/kubepods/pod1/", ""}}) {
    EXPECT_EQ(ContainerOf(before + kContainerId + after), kContainerId) << before;
  }
}

TEST(Containers, OfLxcAndNspawnAreKnownByTheirNames) {
  for (const char* path :
       {"/lxc/my-web", "/lxc.payload/my-web/init.scope", "/lxc.payload.my-web/system.slice",
        "/machine.slice/systemd-nspawn@my-web.service/payload/init.scope",
        R"(/machine.slice/machine-my\x2dweb.scope/payload)",
        "/machine.slice/my-web.scope/payload"}) {
    EXPECT_EQ(ContainerOf(path), "my-web") << path;
  }
}

TEST(Containers, DoNotIncludeMonitorsOrVirtualMachines) {
  for (const std::string& path : std::vector<std::string>{
           "", "/", "/lxc", "/lxc.monitor.web", "/system.slice/docker.service",
           "/docker/" + kContainerId.substr(1), "/docker/" + kContainerId + "0",
           "/machine.slice/libpod-conmon-" + kContainerId + ".scope",
           "/kubepods.slice/crio-conmon-" + kContainerId + ".scope",
           "/machine.slice/systemd-nspawn@web.service/supervisor",
           R"(/machine.slice/machine-qemu\x2d1\x2dguest.scope/libvirt/emulator)"}) {
    EXPECT_EQ(ContainerOf(path), "") << path;
  }
}

TEST(Cgroups, TheMostTellingHierarchyIsChosen) {
  const auto chosen = [](const std::string& text) { return ChooseCgroup(ParseCgroups(text)); };
  EXPECT_EQ(chosen("0::/a:b\n"), "/a:b");
  EXPECT_EQ(chosen("4:memory:/m\n2:cpu,cpuacct:/c\n1:pids:/\n0::/\n"), "/c");
  EXPECT_EQ(chosen("4:memory:/lxc/web\n0::/system.slice/lxc.service\n"), "/lxc/web");
  EXPECT_EQ(chosen("1:cpu:/\n0::/\n"), "/");
  EXPECT_EQ(chosen("nonsense\n"), "");
}

}  // namespace
}  // namespace cairn
