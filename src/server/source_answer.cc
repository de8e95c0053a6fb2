#include <fmt/format.h>

#include "analysis/query/function_pattern.h"
#include "analysis/stacks/annotation.h"
#include "server/answers.h"

namespace cairn::answers {
namespace {

constexpr uint64_t kContextLines = 12;
constexpr size_t kMaxLineBytes = 500;
constexpr size_t kMaxLines = 10'000;
constexpr size_t kMaxFiles = 20;

using LineWeights = std::map<uint32_t, CodeWeight>;

// The lines that have weight, and those around them.
Json LinesOf(const LineWeights& weights, const SourceListing& listing, const Weight& weight) {
  LineWeights shown = weights;
  for (const auto& [number, ignored] : weights) {
    if (number == 0 || shown.size() > kMaxLines) continue;
    const uint64_t last = std::min<uint64_t>(number + kContextLines, listing.lines.size());
    for (uint64_t near = number - std::min<uint64_t>(number - 1, kContextLines); near <= last;
         ++near) {
      shown.try_emplace(near);
    }
  }
  return ListOf(shown, [&](const auto& entry) {
    const auto& [number, line] = entry;
    return Json::Object({{"number", number},
                         {"text", listing.LineAt(number).substr(0, kMaxLineBytes)},
                         {"self", weight.Shown(line.self)},
                         {"total", weight.Shown(line.total)}});
  });
}

// The hottest function that has source lines, or else the hottest.
Annotation Hottest(Shape& shape, const Query& query, const Selection& selection, const View& view) {
  const auto lock = shape.Lock();
  const Profile& profile = shape.profile();
  absl::flat_hash_set<std::string> with_lines;
  for (const Line& line : profile.lines) {
    if (line.number != 0) with_lines.insert(profile.strings[profile.functions[line.function].name]);
  }
  const std::shared_ptr<Shape::Functions> functions = shape.FunctionsOf(query, selection);
  const auto name_of = [&](const FunctionWeight& row) {
    return shape.paths().symbols()[row.function].name;
  };
  if (functions->list.empty()) return {};
  const auto found = std::ranges::find_if(functions->list, [&](const FunctionWeight& row) {
    return row.self != 0 && with_lines.contains(name_of(row));
  });
  const std::vector<Annotation> all =
      Annotate(view, name_of(found != functions->list.end() ? *found : functions->list.front()));
  return all.empty() ? Annotation() : all.front();
}

}  // namespace

Json Source(Workspace& workspace, const Query& query, const SourceFolders& folders,
            const SearchPaths& paths) {
  const Workspace::Shaped shaped = workspace.Select(query);
  const Profile& profile = shaped.shape->profile();
  const View view(profile, shaped.selection);
  if (view.empty()) return Empty(workspace.ExplainEmpty(query));
  const auto module_of = [&](const Annotation& annotation) {
    return profile.modules[profile.functions[annotation.function].module].Name();
  };
  const std::string name = query.Text("name");
  Annotation annotation;
  if (name.empty()) {
    annotation = Hottest(*shaped.shape, query, shaped.selection, view);
    if (annotation.total == 0)
      return Empty(TotalWeight(view) == 0 ? workspace.ExplainEmpty(query)
                                          : "the selected events have no stacks");
  } else {
    if (!HasFunction(profile, name)) return Empty(ExplainMissingFunction(profile, name));
    const std::vector<Annotation> all = Annotate(view, name);
    if (all.empty())
      return Empty(fmt::format("no selected stack that has the weight '{}' holds '{}'",
                               view.weight().name(), name));
    const auto in_module = std::ranges::find(all, query.Text("module"), module_of);
    annotation = in_module != all.end() ? *in_module : all.front();
  }

  std::map<StringId, LineWeights> by_file;
  for (const LineWeight& line : annotation.lines) by_file[line.file][line.number] = line;
  Json files = Json::Array();
  size_t count = 0;
  for (const auto& [path, weights] : by_file) {
    SourceFolders::File file =
        (++count <= kMaxFiles ? folders.Read(profile.strings[path], profile) : std::nullopt)
            .value_or(SourceFolders::File());
    file.listing.DoubtIfNewerThan(
        profile.modules[profile.functions[annotation.function].module].identity);
    files.Push(Json::Object({{"path", profile.strings[path]},
                             {"readFrom", file.path},
                             {"doubt", file.listing.doubt},
                             {"lines", LinesOf(weights, file.listing, view.weight())}}));
  }
  const bool has_code = annotation.instructions.empty() || Disassemble(annotation, profile, paths);
  const auto instruction_of = [&](const InstructionWeight& instruction) {
    return Json::Object({{"address", Json::Hex(instruction.address.value)},
                         {"text", instruction.is_return ? "(after a call)" : instruction.text},
                         {"file", profile.strings[instruction.file]},
                         {"line", instruction.number},
                         {"self", view.weight().Shown(instruction.self)},
                         {"total", view.weight().Shown(instruction.total)}});
  };
  return Json::Object(
      {{"name", profile.NameOf(annotation.function)},
       {"hasCode", has_code},
       {"instructions",
        ListOf(annotation.instructions | std::views::take(kMaxLines), instruction_of)},
       {"module", module_of(annotation)},
       {"unit", view.weight().unit()},
       {"self", view.weight().Shown(annotation.self)},
       {"total", view.weight().Shown(annotation.total)},
       {"folders", folders.Listed()},
       {"files", files}});
}

}  // namespace cairn::answers
