#include "capture/events/off_cpu.h"

#include <absl/strings/numbers.h>
#include <re2/re2.h>

#include "base/error.h"
#include "profile/default_weight.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// Leaves the probe as it is if the kernel has a tracepoint at the end of a switch.
void ChooseKprobeIfNeeded(Probe& probe) {
  const std::string symbols = ReadFile("/proc/kallsyms").value_or("");
  if (symbols.find(" __traceiter_sched_exit_tp\n") != std::string::npos) return;
  const std::string type = ReadFile("/sys/bus/event_source/devices/kprobe/type").value_or("");
  // The compiler often adds to the function's name.
  if (!absl::SimpleAtoi(type, &probe.attributes.type) ||
      !RE2::PartialMatch(symbols, R"( (finish_task_switch(?:\.(?:isra|llvm)\.\d+)?)\n)",
                         &probe.kprobe_function)) {
    Fail("cannot record {}: it needs Linux 6.15, or a kernel with kprobes", probe.name);
  }
}

}  // namespace

void AddOffCpuSamples(const WantedEvent& wanted, TraceContext& context) {
  ProfileBuilder& builder = context.ingest.builder();
  const KindId kind =
      builder.AddKind({wanted.name, {{std::string(waits::kWaitField), FieldType::kDuration}}});
  builder.SetFact(DefaultWeightKey(wanted.name), std::string(waits::kWaitField));
  Probe probe{.name = wanted.name,
              .user_stack = wanted.with_stack,
              .kernel_stack = wanted.with_stack,
              .kinds = {kind},
              .hook = Hook::kResume,
              .resumes_in_second = context.frequency};
  ChooseKprobeIfNeeded(probe);
  context.kernel_frames.Load();
  probe.handle = [&context, kind](const RawEvent& event) {
    StackRecord record = event.stack;
    record.kernel = context.kernel_frames.WithoutProbe(record.kernel);
    context.ingest.AddEvent(kind, record, event.cpu, {{static_cast<int64_t>(event.period)}});
  };
  context.probes.push_back(std::move(probe));
}

}  // namespace cairn
