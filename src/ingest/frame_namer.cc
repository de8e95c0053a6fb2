#include "ingest/frame_namer.h"

#include <algorithm>

namespace cairn {
namespace {

// Debug info takes much memory, so few binaries are named at once.
size_t CountNamers() { return std::clamp(std::thread::hardware_concurrency(), 2U, 4U); }

bool IsBetter(const AddressNames& found, std::span<const Line> known, const Profile& profile) {
  if (known.empty()) return true;
  if (found.lines.front().function.empty()) return false;
  return profile.functions[known.front().function].name == 0 || found.lines.back().line != 0;
}

}  // namespace

FrameNamer::FrameNamer(ProfileBuilder& builder) : builder_(builder), workers_(CountNamers()) {}

void FrameNamer::SortByNeed(std::vector<FrameTable::Unnamed>& all) {
  std::ranges::sort(all, [](const auto& one, const auto& other) {
    return std::pair(other.frames.size(), one.module) < std::pair(one.frames.size(), other.module);
  });
}

void FrameNamer::Start(FrameTable::Unnamed frames, absl::AnyInvocable<void()> on_start) {
  constexpr size_t kMostJobs = 4096;
  workers_.AwaitFewerThan(kMostJobs);
  const Profile& profile = builder_.profile();
  Job& job = unstored_[++last_job_];
  job.module = frames.module;
  job.will_retry = frames.will_retry;
  job.frames = std::move(frames.frames);
  std::vector<NameRequest> requests;
  for (const FrameId id : job.frames) {
    requests.push_back({profile.frames[id].inside(), profile.frames[id].Has(Frame::kFileOffset)});
    job.renames |= !profile.LinesOf(id).empty();
  }
  workers_.Post([&job, binary = std::move(frames.binary), requests = std::move(requests),
                 on_start = std::move(on_start)]() mutable {
    if (on_start) on_start();
    if (!requests.empty()) job.found = binary->Name(requests);
    binary = nullptr;
    job.is_done.store(true, std::memory_order_release);
  });
}

void FrameNamer::WarnOnce(const std::string& warning) {
  constexpr size_t kMostWarnings = 100;
  const std::vector<std::string>& given = builder_.profile().warnings;
  if (given.size() < kMostWarnings && std::ranges::count(given, warning) == 0)
    builder_.Warn(warning);
}

void FrameNamer::Store(const Job& job) {
  const Profile& profile = builder_.profile();
  const auto& [all_names, advice, problems] = job.found;
  std::vector<Line> lines;
  bool improved = false;
  for (const std::string& problem : problems) WarnOnce(problem);
  for (size_t i = 0; i < job.frames.size(); ++i) {
    const AddressNames& names = all_names[i];
    if (!IsBetter(names, profile.LinesOf(job.frames[i]), profile)) continue;
    // A function without a name is known by its start.
    const bool is_nameless = names.lines.front().function.empty();
    if (is_nameless && job.will_retry) continue;
    const ModuleAddress start = names.function_start.value_or(
        is_nameless ? profile.frames[job.frames[i]].address : ModuleAddress());
    lines.clear();
    for (const SourceLine& line : names.lines) {
      const bool inlined = !lines.empty();
      lines.push_back(
          {builder_.AddFunction(line.function, job.module, inlined ? ModuleAddress() : start),
           builder_.String(line.file), line.line, inlined});
    }
    builder_.NameFrame(job.frames[i], lines);
    improved = true;
  }
  // Advice on a module's other frames still holds, unless those were named again.
  if (!improved || job.will_retry || (advice.empty() && !job.renames)) return;
  builder_.SetNamingAdvice(job.module, advice);
  // Other names can be added later, but those of generated code need another run.
  if (!advice.empty() && profile.modules[job.module].identity.kind == ModuleKind::kGenerated)
    WarnOnce(advice);
}

void FrameNamer::Advance() {
  workers_.CountUnfinished();
  for (auto job = unstored_.begin(); job != unstored_.end();) {
    const bool is_done = job->second.is_done.load(std::memory_order_acquire);
    if (is_done) Store(job->second);
    job = is_done ? unstored_.erase(job) : std::next(job);
  }
}

void FrameNamer::Settle() {
  workers_.AwaitAll();
  Advance();
}

void FrameNamer::SettleWithin(Nanoseconds patience) {
  workers_.AwaitAllWithin(patience);
  Advance();
}

void FrameNamer::StartSegment(ProfileCopier& copier) {
  for (auto& [number, job] : unstored_) {
    if (job.frames.empty()) continue;
    job.module = copier.ModuleOf(job.module);
    for (FrameId& frame : job.frames) frame = copier.FrameOf(frame);
  }
}

}  // namespace cairn
