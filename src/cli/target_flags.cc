#include "cli/target_flags.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "capture/running_tasks.h"

namespace cairn {
namespace {

std::vector<uint32_t> ParsePids(const std::vector<std::string>& lists) {
  std::vector<uint32_t> pids;
  for (const std::string& list : lists) {
    for (const absl::string_view text :
         absl::StrSplit(list, absl::ByAnyChar(", \n"), absl::SkipEmpty())) {
      if (text.find_first_not_of("0123456789+-") != absl::string_view::npos) {
        std::ranges::copy(ProcessesNamed(std::string(text)), std::back_inserter(pids));
      } else if (!absl::SimpleAtoi(text, &pids.emplace_back()) || pids.back() == 0) {
        throw UsageError(
            fmt::format("-p takes process IDs or names, joined by commas, and not '{}'", list));
      }
    }
  }
  return pids;
}

}  // namespace

void TargetFlags::Declare(Arguments& arguments) {
  constexpr uint64_t kMaxFrequency = 100'000;
  arguments.CommandLine("The command to run and record, after --", options_.command);
  arguments.List({"-p,--pid", "PID[,PID...]",
                  "Record running processes, by ID or by name, and their children"},
                 pids_);
  arguments.Flag("-a,--all", "Record every process in this PID namespace", options_.all_processes);
  arguments.Number({"-F,--frequency", "HZ", "Samples for each second of CPU time"}, 1,
                   kMaxFrequency, frequency_);
}

void TargetFlags::Apply() {
  options_.frequency = frequency_;
  options_.pids = ParsePids(pids_);
  const bool has_other = !options_.command.empty() || options_.all_processes;
  if (!pids_.empty() && has_other) throw UsageError("-p goes with neither -a nor a command");
  if (options_.pids.empty() && !has_other)
    throw UsageError("give a command to record, after --; or -p PID; or -a");
}

}  // namespace cairn
