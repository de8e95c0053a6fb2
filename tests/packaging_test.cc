// The agent's systemd unit and DaemonSet, judged by systemd and by Kubernetes themselves.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include "base/file_descriptor.h"
#include "support/agent.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

std::string Packaged(const std::string& name) {
  return ReadFile(SourcePath("packaging/" + name)).value();
}

using AgentPackage = InFolder;

TEST_F(AgentPackage, SystemdTakesTheUnit) {
  NEEDS_TOOL("systemd-analyze");
  const std::string unit =
      absl::StrReplaceAll(Packaged("cairn-agent.service"), {{"/usr/bin/cairn", CairnPath()}});
  const Words verify = {"systemd-analyze", "verify", "--man=no", Path("cairn-agent.service")};
  Write("cairn-agent.service", unit);
  const Outcome outcome = Run(verify);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out + outcome.err, testing::Not(HasSubstr("cairn")));
  Write("cairn-agent.service", absl::StrReplaceAll(unit, {{"ProtectSystem", "ProtectSistem"}}));
  EXPECT_THAT(Run(verify).err, HasSubstr("ProtectSistem"));
}

TEST_F(AgentPackage, KubernetesTakesTheDaemonSet) {
  for (const char* tool : {"etcd", "kube-apiserver", "kubectl", "openssl"}) NEEDS_TOOL(tool);
  const std::string clients = fmt::format("http://127.0.0.1:{}", FreePort());
  const Child etcd({"etcd", "--data-dir=etcd", "--listen-client-urls=" + clients,
                    "--advertise-client-urls=" + clients,
                    fmt::format("--listen-peer-urls=http://127.0.0.1:{}", FreePort())},
                   folder_);
  Must({"openssl", "genrsa", "-out", "key", "2048"});
  Write("tokens", "token,admin,1,system:masters\n");
  const int port = FreePort();
  const Child server({"kube-apiserver", "--etcd-servers=" + clients, "--bind-address=127.0.0.1",
                      "--advertise-address=127.0.0.1", fmt::format("--secure-port={}", port),
                      "--endpoint-reconciler-type=none", "--cert-dir=certificates",
                      "--token-auth-file=tokens", "--authorization-mode=RBAC", "--allow-privileged",
                      "--service-account-issuer=https://localhost",
                      "--service-account-key-file=key", "--service-account-signing-key-file=key"},
                     folder_);
  const Words kubectl = {"kubectl",           fmt::format("--server=https://127.0.0.1:{}", port),
                         "--token=token",     "--certificate-authority=certificates/apiserver.crt",
                         "--cache-dir=cache", "--kubeconfig=" + Write("config", "")};
  ASSERT_TRUE(Eventually([&] { return Run(kubectl + Words{"get", "--raw=/readyz"}).status == 0; }));
  // A dry run does not make the namespace that the DaemonSet goes into.
  Must(kubectl + Words{"create", "namespace", "cairn", "--save-config"});
  const Words apply =
      kubectl + Words{"apply", "--dry-run=server", "--validate=strict", "-f", "set.yaml"};
  Write("set.yaml", Packaged("cairn-daemonset.yaml"));
  EXPECT_THAT(Must(apply), HasSubstr("daemonset.apps/cairn-agent created (server dry run)"));
  Write("set.yaml",
        absl::StrReplaceAll(Packaged("cairn-daemonset.yaml"), {{"hostPID", "hostPid"}}));
  EXPECT_THAT(Run(apply).err, HasSubstr("hostPid"));
}

using PackagedAgent = AgentRun;

TEST_F(PackagedAgent, TheUnitsCapabilitiesAreEnough) {
  std::string capabilities;
  ASSERT_TRUE(RE2::PartialMatch(Packaged("cairn-agent.service"), "CapabilityBoundingSet=(.*)",
                                &capabilities));
  capabilities =
      absl::StrReplaceAll(absl::AsciiStrToLower(capabilities), {{"cap_", "+"}, {" ", ","}});
  // Debian's own kernel has a level of its own, by default, which only CAP_SYS_ADMIN passes.
  Script(
      "[[ -z $CAIRN_TEST_GUEST ]] || echo 3 >/proc/sys/kernel/perf_event_paranoid\n"
      "launcher='unshare --mount setpriv --no-new-privs --bounding-set=-all," +
      capabilities + R"('
      chmod 755 .; cp program deleted; chmod 700 deleted; chown nobody deleted
      setpriv --reuid=nobody ./deleted kernel 100000 & other=$!
      await grep -q deleted /proc/$other/comm; rm deleted
      start --store store --off-cpu; ./program plain 500; stop
      [[ -z $CAIRN_TEST_GUEST ]] || echo 2 >/proc/sys/kernel/perf_event_paranoid)");
  EXPECT_GT(Stored().Count(R"(^deleted;_start;.*main;read_zeros;.*;vfs_read_\[k\])"), 20)
      << Stored().Heaviest();
}

}  // namespace
}  // namespace cairn::test
