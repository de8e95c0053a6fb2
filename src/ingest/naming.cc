#include "ingest/naming.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "binary/pe_image.h"
#include "symbols/debuginfod.h"
#include "symbols/windows/symbol_store.h"

namespace cairn {
namespace {

// One module's share of the work. Modules share nothing, so each can have a thread.
struct Job {
  ModuleId module = 0;
  LoadedModule* loaded = nullptr;
  std::vector<FrameId> frames;
  std::vector<AddressNames> names;
  std::string advice;
  std::vector<std::string> problems;
};

ModuleAddress AddressOf(const Frame& frame, const Image* image) {
  if (!frame.Has(Frame::kFileOffset) || image == nullptr) return frame.inside();
  return image->AddressOfMapping(FileOffset(frame.inside().value), 1).value_or(frame.inside());
}

void NameFromRules(ModuleRules& rules, ModuleAddress address, AddressNames& names) {
  if (const std::optional<ModuleRange> function = rules.FunctionAt(address)) {
    names.function_start = names.function_start.value_or(function->start);
  }
  if (rules.entry_routine().Contains(address)) names.lines.front().function = "_start";
}

void Run(Job& job, const Profile& profile) {
  const std::unique_ptr<Namer> namer = job.loaded->OpenNamer();
  ModuleRules* rules = job.loaded->ChangedOnDisk() ? nullptr : job.loaded->Rules();
  bool any_nameless = false;
  for (const FrameId id : job.frames) {
    const Frame& frame = profile.frames[id];
    const ModuleAddress address = AddressOf(frame, job.loaded->image());
    AddressNames& names = job.names.emplace_back(namer ? namer->Name(address) : AddressNames());
    std::string& function = names.lines.front().function;
    if (rules != nullptr && (function.empty() || rules->entry_routine().Contains(address))) {
      NameFromRules(*rules, address, names);
    }
    if (!names.function_start && function.empty()) names.function_start = frame.address;
    any_nameless |= function.empty();
  }
  job.problems = job.loaded->NamingProblems();
  if (namer) job.advice = namer->Problem();
  if (any_nameless && job.advice.empty()) job.advice = job.loaded->NamingAdvice();
}

void RunAll(std::vector<Job>& jobs, const Profile& profile, const NamingProgress& progress) {
  constexpr unsigned kMaxThreads = 4;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t job = next++; job < jobs.size(); job = next++) {
      progress(jobs.size() + job, 2 * jobs.size(), jobs[job].module);
      Run(jobs[job], profile);
    }
  };
  std::vector<std::jthread> threads;
  for (unsigned i = 1; i < std::min(std::thread::hardware_concurrency(), kMaxThreads); ++i) {
    threads.emplace_back(work);
  }
  work();
}

bool IsBetter(const AddressNames& found, std::span<const Line> known, const Profile& profile) {
  if (known.empty()) return true;
  if (found.lines.front().function.empty()) return false;
  return profile.functions[known.front().function].name == 0 || found.lines.back().line != 0;
}

bool LacksNames(const Module& module) {
  return module.identity.kind == ModuleKind::kFile && !module.naming_advice.empty();
}

void Store(const Job& job, ProfileBuilder& builder) {
  std::vector<Line> lines;
  bool improved = false;
  for (const std::string& problem : job.problems) builder.Warn(problem);
  for (size_t i = 0; i < job.frames.size(); ++i) {
    const AddressNames& names = job.names[i];
    if (!IsBetter(names, builder.profile().LinesOf(job.frames[i]), builder.profile())) continue;
    lines.clear();
    for (const SourceLine& line : names.lines) {
      const bool inlined = !lines.empty();
      const ModuleAddress start =
          inlined ? ModuleAddress() : names.function_start.value_or(ModuleAddress());
      lines.push_back({builder.AddFunction(line.function, job.module, start),
                       builder.String(line.file), line.line, inlined});
    }
    builder.NameFrame(job.frames[i], lines);
    improved = true;
  }
  if (improved) builder.SetNamingAdvice(job.module, job.advice);
}

}  // namespace

void NameFrames(ProfileBuilder& builder, ModuleCatalog& modules, bool improve,
                const NamingProgress& progress) {
  const Profile& profile = builder.profile();
  const bool can_download = HasDebugServers();
  std::vector<Job> jobs(profile.modules.size());
  for (FrameId id = 0; id < profile.frames.size(); ++id) {
    const Frame& frame = profile.frames[id];
    const bool again = improve || (can_download && LacksNames(profile.modules[frame.module]));
    if (profile.LinesOf(id).empty() || (again && !frame.Has(Frame::kNoAddress))) {
      jobs[frame.module].module = frame.module;
      jobs[frame.module].frames.push_back(id);
    }
  }
  std::erase_if(jobs, [](const Job& job) { return job.frames.empty(); });
  // Downloads share a time limit, so the modules that matter most go first.
  std::ranges::stable_sort(jobs, std::greater(), [](const Job& job) { return job.frames.size(); });
  for (Job& job : jobs) {
    progress(&job - jobs.data(), 2 * jobs.size(), job.module);
    job.loaded = &modules.Load(job.module);
  }
  RunAll(jobs, profile, progress);
  for (const Job& job : jobs) Store(job, builder);
}

Profile WithNames(Profile profile, const SearchPaths& paths) {
  const bool improve =
      !paths.folders.empty() || (!StoresFromEnvironment().empty() &&
                                 std::ranges::any_of(profile.modules, [](const Module& module) {
                                   return HasWindowsName(module.identity.path);
                                 }));
  const bool all_named = profile.frame_lines.size() == profile.frames.size() &&
                         std::ranges::all_of(profile.frame_lines, &LineSpan::count);
  const bool can_download = HasDebugServers() && std::ranges::any_of(profile.modules, LacksNames);
  if (all_named && !improve && !can_download) return profile;
  ProfileBuilder builder(std::move(profile));
  ModuleCatalog modules(builder, {.search_paths = paths});
  NameFrames(builder, modules, improve);
  return std::move(builder).Finish();
}

}  // namespace cairn
