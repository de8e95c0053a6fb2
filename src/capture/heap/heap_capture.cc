#include "capture/heap/heap_capture.h"

#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "capture/heap/probe_plan.h"
#include "capture/heap/probe_source.h"
#include "capture/heap/shim_source.h"
#include "profile/facts.h"

namespace cairn {

HeapCapture::HeapCapture(const RecordOptions& options, const Target& target, ShimSession* shim,
                         TraceContext& context)
    : context_(context), session_(shim), changes_(context.ingest.builder()) {
  ProbePlan plan = PlanProbes(options, target);
  checked_paths_.insert(plan.considered.begin(), plan.considered.end());
  if (!plan.sites.empty()) {
    probes_ =
        std::make_unique<ProbeSource>(std::move(plan.sites), shim == nullptr, context, changes_);
  }
  if (shim == nullptr && !probes_)
    Fail("found nothing to probe; name the program's allocator with --allocator");
}

HeapCapture::~HeapCapture() = default;

std::unique_ptr<RecordSource> HeapCapture::OpenShimSource() {
  const bool is_alone = context_.probes.empty();
  auto source = std::make_unique<ShimSource>(*session_, context_.ingest, changes_, is_alone);
  if (is_alone) context_.ingest.builder().SetFact(facts::kCapture, "shim");
  if (probes_) source->YieldTo(std::bind_front(&ProbedCalls::Covers, &probes_->calls()));
  return source;
}

void HeapCapture::Start() {
  if (probes_) probes_->Start();
}

void HeapCapture::Update() {
  if (probes_) probes_->Update();
  if (session_ != nullptr) CheckStartedPrograms();
}

void HeapCapture::CheckStartedPrograms() {
  constexpr size_t kMaxWarnings = 3;
  constexpr size_t kMaxPaths = 4096;
  constexpr uint32_t kKept = heap::StartedPrograms::kKept;
  const heap::StartedPrograms& programs = session_->shared().programs;
  const uint32_t count = programs.count;
  if (count - checked_programs_ > kKept) checked_programs_ = count - kKept;
  while (checked_programs_ != count && blind_programs_ < kMaxWarnings &&
         checked_paths_.size() < kMaxPaths) {
    const auto& entry = programs.entries[(checked_programs_ + 1) % kKept];
    if (entry.number != checked_programs_ + 1) return;
    ++checked_programs_;
    const std::string name(entry.path, strnlen(entry.path, sizeof entry.path));
    if (checked_paths_.contains(name)) continue;
    const std::unique_ptr<ElfImage> program = OpenProgram(name);
    if (!program) continue;
    const bool is_new = checked_paths_.insert(program->path()).second;
    checked_paths_.insert(name);
    if (const auto why = is_new ? WhyShimIsBlind(*program) : std::nullopt) {
      ++blind_programs_;
      context_.warn(
          fmt::format("{0} {1}, so its allocations are not seen; as root, add --allocator {0}",
                      program->path(), *why));
    }
  }
}

void HeapCapture::Finish(Nanoseconds /*end*/) {
  if (const uint32_t count = session_ != nullptr ? session_->shared().untraced_programs.load() : 0;
      count > 0) {
    context_.warn(
        fmt::format("{} could not reach the recorder, as happens after a change of user or of "
                    "/proc, and went untraced",
                    Counted(count, "program")));
  }
  if (const uint64_t count = probes_ ? probes_->calls().unseen_results() : 0; count > 0) {
    context_.warn(
        fmt::format("{} ended by jumping to a function without probes, and count as lost; name "
                    "that function with --allocator",
                    Counted(count, "call")));
  }
  if (changes_.events().allocations() == 0) {
    context_.warn(
        "no allocation was seen; if the program has an allocator of its own, name its functions "
        "with --allocator");
  }
}

}  // namespace cairn
