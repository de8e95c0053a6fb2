#include "server/viewer.h"

#include "analysis/stacks/source_files.h"
#include "analysis/transform/frame_choice.h"
#include "base/error.h"
#include "base/work_meter.h"
#include "formats/open.h"
#include "ingest/naming.h"
#include "server/answers.h"
#include "server/comparison.h"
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

// Naming keeps each frame's ID.
void AddNewNames(const Profile& before, const Profile& after,
                 std::map<std::string, std::set<std::string>>& names) {
  for (FrameId id = 0; id < before.frames.size(); ++id) {
    if (before.LinesOf(id).empty() || after.LinesOf(id).empty()) continue;
    const FunctionId old = before.LinesOf(id).front().function;
    if (before.functions[old].name == 0)
      names[before.NameOf(old)].insert(after.NameOf(after.LinesOf(id).front().function));
  }
}

}  // namespace

Viewer::Viewer(const Profile& profile, Options options)
    : options_(std::move(options)),
      old_(options_.old ? std::make_shared<Workspace>(options_.old) : nullptr),
      workspace_(std::make_shared<Workspace>(
          std::shared_ptr<const Profile>(&profile, [](const Profile*) {}))) {
  // While the browser starts, sum the samples that the page will ask for first.
  const Selection& start = options_.start;
  const EventKind& kind = ChooseEvents(profile, "").kind;
  if (kind.name != kProfileEvent || !options_.where.empty() ||
      start != Selection{.weight = start.weight,
                         .transforms = {.frames = start.transforms.frames},
                         .allows_negative = true})
    return;
  const Json query = Json::Object(
      {{"event", kind.name},
       {"weight", start.weight.empty() ? answers::FirstWeightOf(profile, kind) : start.weight},
       {"frames", NameOf(start.transforms.frames)},
       {"rejoin", false},
       {"startAt", ""},
       {"collapseRecursion", false},
       {"by", "process"}});
  first_reader_ = std::jthread([this, body = query.Dump()] {
    try {
      Answer("table", body);
    } catch (const std::exception&) {
      return;  // The page's own query fails too, and says why.
    }
  });
}

std::string Viewer::Answer(const std::string& name, const std::string& body) {
  static const std::map<std::string, Json (*)(Workspace&, const Query&)> kPlain = {
      {"table", answers::Table},      {"functions", answers::Functions},
      {"flame", answers::Flame},      {"chart", answers::Chart},
      {"tasks", answers::Tasks},      {"events", answers::Events},
      {"spans", answers::Spans},      {"waits", answers::Waits},
      {"slowest", answers::Slowest},  {"path", answers::Path},
      {"growth", answers::Growth},    {"summary", answers::Summary},
      {"nameless", answers::Nameless}};
  const Query query(body);
  if (name == "progress") return DescribeProgress().Dump();
  if (name == "store") return answers::Store(options_.file).Dump();
  if (name == "new_names") return NewNamesOf(query).Dump();
  if (name == "difference") return ComparisonOf(query)->Table(query).Dump();
  if (name == "difference_flame") return ComparisonOf(query)->Flame(query).Dump();
  if (name == "remember") {
    query.Text("change").empty() ? SaveViewerSettings(query.Text("settings"))
                                 : ChangeViewerSettings(query.Text("change"));
    return Json::Object().Dump();
  }

  const std::shared_ptr<Workspace> workspace = WorkspaceOf(query, "span");
  if (const auto plain = kPlain.find(name); plain != kPlain.end()) {
    return plain->second(*workspace, query).Dump();
  }
  if (name == "doctor") return answers::Doctor(*workspace, query, SymbolPaths()).Dump();
  if (name == "source")
    return answers::Source(*workspace, query, options_.sources, SymbolPaths()).Dump();
  if (name == "chosen_tasks")
    return answers::ChosenTasks(*workspace, query)
        .Set("symbols", answers::ListOf(SymbolPaths().folders))
        .Dump();
  if (name == "info") return Describe(*workspace, query).Dump();
  if (name != "load_symbols") Fail("the viewer has no query '{}'", name);
  StartLoadingSymbols(workspace, query);
  return DescribeProgress().Dump();
}

SearchPaths Viewer::SymbolPaths() {
  const std::lock_guard lock(mutex_);
  return options_.symbols;
}

std::shared_ptr<Workspace> Viewer::WorkspaceOf(const Query& query, std::string_view span) {
  const std::vector<uint64_t> seconds = query.Numbers(span, INT64_MAX / kSecond);
  if (seconds.empty()) {
    const std::lock_guard lock(mutex_);
    return workspace_;
  }
  if (ListStoreHours(options_.file).empty())
    Fail("only an agent's store can be opened by its dates");
  if (seconds.size() != 2 || seconds[1] <= seconds[0]) Fail("the time must end after it starts");
  const SearchPaths symbols = SymbolPaths();
  const std::lock_guard lock(reading_);
  return spans_.Get(query.KeyOf({span}), [&] {
    TimeRange range{{seconds[0] * kSecond, Moment::Form::kSince1970},
                    {seconds[1] * kSecond, Moment::Form::kSince1970}};
    const auto profile = std::make_shared<Profile>(
        OpenProfile(options_.file, symbols, range, StoreOrigin::kFirstRead));
    NameSourceFilesApart(*profile);
    return std::make_shared<Workspace>(profile, range);
  });
}

std::shared_ptr<Comparison> Viewer::ComparisonOf(const Query& query) {
  if (query.Flag("oldFile") && !old_)
    Fail("to compare with another recording, start cairn view with --compare");
  std::string key = query
                        .Without({"first", "limit", "find", "subject", "sort", "reverse", "search",
                                  "zoom", "pixels", "unfold", "lineage"})
                        .Key();
  std::unique_lock naming(mutex_);
  key += std::to_string(namings_);
  naming.unlock();
  const std::lock_guard lock(comparing_);
  return comparisons_.Get(key, [&] {
    const std::shared_ptr<Workspace> old =
        query.Flag("oldFile") ? old_ : WorkspaceOf(query, "oldSpan");
    return std::make_shared<Comparison>(*old, *WorkspaceOf(query, "span"), query);
  });
}

Json Viewer::Describe(const Workspace& workspace, const Query& query) const {
  // The command line's selection is of the time that was read first.
  Json info = query.Texts("span").empty() ? answers::Info(workspace, options_.start, options_.where)
                                          : answers::Info(workspace, {}, {});
  return info.Set("file", options_.file)
      .Set("oldFile", options_.old_file)
      .Set("isStore", !ListStoreHours(options_.file).empty())
      .Set("settings", LoadViewerSettings());
}

Json Viewer::NewNamesOf(const Query& query) {
  const std::lock_guard lock(mutex_);
  const auto names_of = [&](const std::string& name) {
    const auto found = new_names_.find(name);
    return found != new_names_.end() ? answers::ListOf(found->second) : Json::Array();
  };
  return Json::Object({{"names", answers::ListOf(query.Texts("names"), names_of)}});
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

void Viewer::StartLoadingSymbols(std::shared_ptr<Workspace> old, const Query& query) {
  const std::string folder = query.Text("folder");
  const std::string span = query.Texts("span").empty() ? "" : query.KeyOf({"span"});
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
  loader_ = std::jthread([this, old = std::move(old), span, paths = options_.symbols]() mutable {
    try {
      LoadSymbols(*std::exchange(old, nullptr), span, paths);
    } catch (const std::exception& error) {
      const std::lock_guard failed(mutex_);
      progress_ = {.error = error.what()};
    }
  });
}

void Viewer::LoadSymbols(const Workspace& old, const std::string& span, const SearchPaths& paths) {
  ProfileBuilder builder(old.recorded());
  NameFrames(builder, paths, /*improve=*/true, [&](size_t done, size_t total, ModuleId module) {
    const std::lock_guard lock(mutex_);
    progress_ = {true, std::max(done, progress_.done), total,
                 std::string(old.recorded().modules[module].identity.FileName())};
  });
  const auto renamed = std::make_shared<Workspace>(
      std::make_shared<const Profile>(std::move(builder).Finish()), old.whole());
  const uint64_t named = CountNamedFrames(renamed->recorded()) - CountNamedFrames(old.recorded());
  const std::scoped_lock lock(reading_, mutex_);
  if (span.empty()) {
    workspace_ = renamed;
  } else {
    spans_.Put(span, renamed);
  }
  ++namings_;
  AddNewNames(old.recorded(), renamed->recorded(), new_names_);
  progress_ = {.named = named};
}

}  // namespace cairn
