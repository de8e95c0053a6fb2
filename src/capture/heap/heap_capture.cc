#include "capture/heap/heap_capture.h"

#include <absl/strings/str_join.h>

#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "capture/heap/heap_gaps.h"
#include "capture/heap/probe_plan.h"
#include "capture/heap/probe_source.h"
#include "capture/heap/shim_source.h"
#include "profile/facts.h"
#include "profile/heap.h"

namespace cairn {

HeapCapture::HeapCapture(const RecordOptions& options, const Target& target, ShimSession* shim,
                         TraceContext& context)
    : context_(context),
      session_(shim),
      changes_(context.ingest.builder(), options.heap_sample_bytes != 0) {
  if (options.heap_sample_bytes != 0)
    context.ingest.builder().SetFact(kHeapSampleFact, std::to_string(options.heap_sample_bytes));
  ProbePlan plan = PlanProbes(options, target);
  checked_paths_.insert(plan.considered.begin(), plan.considered.end());
  for (const std::string& gap : plan.gaps) ReportGap(gap);
  if (shim != nullptr && !shim->image().is_private()) {
    context.warn(
        "no folder of this user's alone can hold a library, so LD_PRELOAD names the recorder's "
        "process ID, which another user may get later: leave no static program running, or set "
        "XDG_RUNTIME_DIR");
  }
  if (!plan.sites.empty()) {
    probes_ = std::make_unique<ProbeSource>(std::move(plan.sites), target, shim == nullptr, context,
                                            changes_, options.heap_sample_bytes);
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
  if (session_ == nullptr) return;
  CheckStartedPrograms();
  CheckShimsGaps();
}

void HeapCapture::ReportGap(const std::string& text) {
  if (text.empty() || std::ranges::count(gaps_, text) > 0) return;
  gaps_.push_back(text);
  context_.warn(text);
  context_.ingest.builder().SetFact(kHeapGapsFact, absl::StrJoin(gaps_, "\n"));
}

void HeapCapture::CheckShimsGaps() {
  const heap::Gaps& gaps = session_->shared().gaps;
  const uint32_t count = std::min(gaps.count.load(), heap::Gaps::kKept);
  for (uint32_t index = checked_gaps_; index < count; ++index) {
    const auto& [stored, subject] = gaps.entries[index];
    const heap::Gap gap = stored;
    if (gap == heap::Gap::kNone) continue;  // It is being written.
    if (index == checked_gaps_) ++checked_gaps_;
    ReportGap(DescribeGap(gap, {subject, strnlen(subject, sizeof subject)}));
  }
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
    if (IsGo(*program)) {
      for (const std::string& gap : DescribeRuntimes(*program)) ReportGap(gap);
    } else if (const auto why = is_new ? WhyShimIsBlind(*program) : std::nullopt) {
      ++blind_programs_;
      ReportGap(
          fmt::format("{0} {1}, so its allocations are not seen; as root, add --allocator {0}",
                      program->path(), *why));
    }
  }
}

void HeapCapture::Finish(Nanoseconds /*end*/) {
  if (const uint32_t count = session_ != nullptr ? session_->shared().untraced_programs.load() : 0;
      count > 0) {
    ReportGap(
        fmt::format("{} could not reach the recorder, as happens after a change of user or of "
                    "mounts, and went untraced",
                    Counted(count, "program")));
  }
  if (const uint64_t count = probes_ ? probes_->calls().unseen_results() : 0; count > 0) {
    context_.warn(
        fmt::format("{} ended by jumping to a function without probes, and count as lost; name "
                    "that function with --allocator",
                    Counted(count, "call")));
  }
  if (probes_) {
    for (const std::string& function : probes_->calls().unknown_calls())
      ReportGap(DescribeGap(heap::Gap::kUnknownCall, function));
    if (probes_->has_lapsed()) {
      ReportGap(
          "a process lost its probes when the thread that they were tied to ended, so some "
          "allocations and releases are not seen");
    }
  }
  if (changes_.events().allocations() == 0 && gaps_.empty()) {
    context_.warn(!facts::Text(context_.ingest.builder().profile(), kHeapSampleFact).empty()
                      ? "no allocation was picked; give --heap-sample fewer bytes"
                      : "no allocation was seen; if the program has an allocator of its own, name "
                        "its functions "
                        "with --allocator");
  }
}

}  // namespace cairn
