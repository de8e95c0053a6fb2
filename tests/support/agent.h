#pragma once

#include "base/error.h"
#include "support/recording.h"

namespace cairn::test {

// A test of the agent. Its store is `store`, and its standard error goes to `log`.
class AgentRun : public Recording {
 protected:
  void SetUp() override { NEEDS_BPF(); }

  // Runs a script in a PID namespace of its own, where `./program` is shapes.c. It fails if any
  // command does. `start FLAGS...` starts an agent, `stop` ends it, and `await COMMAND...` waits.
  // It returns what the script writes to descriptor 3.
  std::string Script(const std::string& script) const {
    constexpr const char* kFunctions = R"(
      set -e
      cairn=$0 agents=0; : >log
      exec 3>&1 >/dev/null
      await() {
        for ((try = 0; try < 1200; try++)); do "$@" && return; sleep 0.05; done
        echo "waited in vain for: $*" >&2; cat log >&2; exit 1
      }
      has_started() { kill -0 $agent || exit 1; (($(grep -c ': sampling [0-9]' log) >= agents)); }
      start() {
        $launcher "$cairn" agent -F 499 --cpu-limit 100 --every 200ms "$@" 2>>log &
        agent=$! agents=$((agents + 1))
        await has_started
      }
      stop() { kill $agent; wait $agent; }
      metric() { curl -sf "http://127.0.0.1:$port/metrics" | awk -v name="$1" '$1 == name { print $2 }'; }
      )";
    Compile({"shapes.c"});
    const Outcome outcome = Run({"unshare", "--pid", "--fork", "--mount-proc", "--kill-child",
                                 "bash", "-c", kFunctions + script, CairnPath()});
    if (outcome.status != 0) Fail("the script failed:\n{}{}", outcome.err, Read("log"));
    return outcome.out;
  }

  Stacks Stored(const Words& flags = {}) const { return Folded(Words{"store"} + flags); }
  std::string Log() const { return Read("log"); }
};

// One that nothing listens on just now.
int FreePort();

}  // namespace cairn::test
