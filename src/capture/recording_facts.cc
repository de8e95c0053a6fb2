#include "capture/recording_facts.h"

#include <absl/strings/str_join.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "profile/facts.h"

namespace cairn {

void NoteCommandAndHost(const RecordOptions& options, ProfileBuilder& builder) {
  if (!options.command.empty()) {
    builder.SetFact(facts::kCommand, options.ingest.command_lines
                                         ? absl::StrJoin(options.command, " ")
                                         : options.command.front());
  }
  builder.SetFact(facts::kUnwinder, options.ingest.sources.Text());
  if (struct sysinfo memory{}; sysinfo(&memory) == 0 && memory.totalswap > 0) {
    builder.SetFact(facts::kSwapBytes, std::to_string(memory.totalswap * memory.mem_unit));
  }
  if (utsname system{}; uname(&system) == 0) {
    builder.SetFact(facts::kMachine, system.machine);
    builder.SetFact(facts::kHost, system.nodename);
    builder.SetFact(facts::kKernel, system.release);
  }
}

void NoteStartDate(Nanoseconds start, ProfileBuilder& builder) {
  const Nanoseconds ago = Now() - start;
  builder.SetFact(facts::kStarted, std::to_string(Now(CLOCK_REALTIME) - ago));
}

}  // namespace cairn
