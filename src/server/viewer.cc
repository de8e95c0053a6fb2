#include "server/viewer.h"

#include "base/error.h"
#include "base/work_meter.h"
#include "ingest/naming.h"
#include "server/answers.h"
#include "server/settings.h"

namespace cairn {
namespace {

uint64_t CountNamedFrames(const Profile& profile) {
  uint64_t count = 0;
  for (FrameId id = 0; id < profile.frames.size(); ++id) {
    const std::span<const Line> lines = profile.LinesOf(id);
    count += !lines.empty() && profile.functions[lines.front().function].name != 0 ? 1 : 0;
  }
  return count;
}

}  // namespace

Viewer::Viewer(const Profile& profile, Options options)
    : options_(std::move(options)),
      workspace_(std::make_shared<Workspace>(
          std::shared_ptr<const Profile>(&profile, [](const Profile*) {}))) {}

std::string Viewer::Answer(const std::string& name, const std::string& body) {
  static const std::map<std::string, Json (*)(Workspace&, const Query&)> kPlain = {
      {"table", answers::Table},     {"functions", answers::Functions}, {"flame", answers::Flame},
      {"chart", answers::Chart},     {"tasks", answers::Tasks},         {"events", answers::Events},
      {"summary", answers::Summary}, {"nameless", answers::Nameless}};
  const Query query(body);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Workspace> workspace = workspace_;
  const SearchPaths symbols = options_.symbols;
  lock.unlock();

  if (const auto plain = kPlain.find(name); plain != kPlain.end()) {
    return plain->second(*workspace, query).Dump();
  }
  if (name == "doctor") return answers::Doctor(*workspace, query, symbols).Dump();
  if (name == "source") return answers::Source(*workspace, query, options_.sources).Dump();
  if (name == "info") {
    return answers::Info(workspace->recorded(), options_.start)
        .Set("file", options_.file)
        .Set("settings", LoadViewerSettings())
        .Dump();
  }
  if (name == "remember") {
    SaveViewerSettings(query.Text("settings"));
    return Json::Object().Dump();
  }
  if (name == "load_symbols") StartLoadingSymbols(query.Text("folder"));
  if (name == "load_symbols" || name == "progress") return DescribeProgress().Dump();
  Fail("the viewer has no query '{}'", name);
}

Json Viewer::DescribeProgress() {
  const std::lock_guard lock(mutex_);
  const std::optional<double> reading = WorkMeter::PercentDone();
  return Json::Object({{"reading", reading ? Json(*reading) : Json()},
                       {"running", progress_.running},
                       {"done", progress_.done},
                       {"total", progress_.total},
                       {"module", progress_.module},
                       {"named", progress_.named},
                       {"failure", progress_.error}});
}

void Viewer::StartLoadingSymbols(const std::string& folder) {
  const std::lock_guard lock(mutex_);
  if (progress_.running) Fail("symbols are being loaded already");
  std::vector<std::string>& folders = options_.symbols.folders;
  if (!folder.empty() && std::ranges::count(folders, folder) == 0) {
    if (std::error_code error; !std::filesystem::is_directory(folder, error)) {
      Fail("{} is not a folder on the machine where `cairn view` runs", folder);
    }
    folders.push_back(folder);
  }
  progress_ = {.running = true};
  loader_ = std::jthread([this, old = workspace_, paths = options_.symbols]() mutable {
    try {
      LoadSymbols(*std::exchange(old, nullptr), paths);
    } catch (const std::exception& error) {
      const std::lock_guard failed(mutex_);
      progress_ = {.error = error.what()};
    }
  });
}

void Viewer::LoadSymbols(const Workspace& old, const SearchPaths& paths) {
  ProfileBuilder builder(old.recorded());
  NameFrames(builder, paths, /*improve=*/true, [&](size_t done, size_t total, ModuleId module) {
    const std::lock_guard lock(mutex_);
    progress_ = {true, std::max(done, progress_.done), total,
                 std::string(old.recorded().modules[module].identity.FileName())};
  });
  const auto renamed =
      std::make_shared<Workspace>(std::make_shared<const Profile>(std::move(builder).Finish()));
  const uint64_t named = CountNamedFrames(renamed->recorded()) - CountNamedFrames(old.recorded());
  const std::lock_guard lock(mutex_);
  workspace_ = renamed;
  progress_ = {.named = named};
}

}  // namespace cairn
