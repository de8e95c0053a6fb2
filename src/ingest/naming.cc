#include "ingest/naming.h"

#include <algorithm>

#include "binary/pe_image.h"
#include "ingest/frame_namer.h"
#include "ingest/pdb_names.h"
#include "machine/binaries/recorded_binary.h"
#include "symbols/debuginfod.h"
#include "symbols/windows/symbol_store.h"

namespace cairn {
namespace {

bool LacksNames(const Module& module) {
  return module.identity.kind == ModuleKind::kFile && !module.naming_advice.empty();
}

}  // namespace

void NameFrames(ProfileBuilder& builder, const SearchPaths& paths, bool improve,
                const NamingProgress& progress) {
  const Profile& profile = builder.profile();
  const bool can_download = HasDebugServers();
  std::vector<FrameTable::Unnamed> jobs(profile.modules.size());
  for (FrameId id = 0; id < profile.frames.size(); ++id) {
    const Frame& frame = profile.frames[id];
    const bool again = improve || (can_download && LacksNames(profile.modules[frame.module]));
    if (profile.LinesOf(id).empty() || (again && !frame.Has(Frame::kNoAddress))) {
      jobs[frame.module].module = frame.module;
      jobs[frame.module].frames.push_back(id);
    }
  }
  std::erase_if(jobs, [](const FrameTable::Unnamed& job) { return job.frames.empty(); });
  FrameNamer::SortByNeed(jobs);
  const size_t steps = 2 * jobs.size();
  size_t step = 0;
  for (FrameTable::Unnamed& job : jobs) {
    progress(step++, steps, job.module);
    const ModuleIdentity& identity = profile.modules[job.module].identity;
    job.binary = FindRecordedBinary(identity, NotedPdbName(profile, identity.build_id), paths);
  }
  FrameNamer namer(builder);
  for (FrameTable::Unnamed& job : jobs) {
    auto report = [&, done = step++, module = job.module] { progress(done, steps, module); };
    namer.Start(std::move(job), report);
  }
  namer.Settle();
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
  NameFrames(builder, paths, improve);
  return std::move(builder).Finish();
}

}  // namespace cairn
