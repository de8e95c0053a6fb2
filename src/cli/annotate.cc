#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "analysis/query/field_text.h"
#include "analysis/stacks/annotation.h"
#include "analysis/stacks/source_listing.h"
#include "base/text.h"
#include "cli/reading_command.h"

namespace cairn {
namespace {

class Sources {
 public:
  SourceListing& Get(const std::string& path, const Profile& profile) {
    const auto [entry, added] = files_.try_emplace(path);
    SourceListing& listing = entry->second;
    if (!added) return listing;
    listing = SourceListing::Read(OpenRegularFile(path), profile)
                  .value_or(SourceListing{.doubt = "not at hand as text"});
    if (listing.doubt.empty() && !path.starts_with('/'))
      listing.doubt = "read from the current folder, which may hold another file";
    return listing;
  }

 private:
  std::map<std::string, SourceListing> files_;
};

class AnnotateCommand : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Text({"--function", "F", "Its exact name, or /regex/"}, function_);
    arguments.Number({"--limit", "N", "Annotate at most this many functions"}, 1, UINT32_MAX,
                     limit_);
  }

  void Present(const Profile& profile, Output& out) override {
    RequireFunction(profile, function_);
    const View view = Select(profile);
    std::vector<Annotation> annotations = Annotate(view, function_);
    if (annotations.empty()) Warn(fmt::format("no selected stack holds '{}'", function_));
    if (annotations.size() > limit_) {
      Warn(fmt::format("{} functions match; --limit shows more than {}", annotations.size(),
                       limit_));
      annotations.resize(limit_);
    }
    Json functions = Json::Array();
    for (Annotation& annotation : annotations) {
      if (!annotation.instructions.empty() &&
          !Disassemble(annotation, profile, {symbol_folders_})) {
        Warn(fmt::format("the code of {} is not at hand; --symbols names a folder that has it",
                         ModuleOf(profile, annotation)));
      }
      if (json_) {
        functions.Push(ToJson(view, annotation));
      } else {
        PrintText(view, annotation, out);
      }
    }
    if (!json_) return;
    out.Print(Json::Document(
        {{"event", view.kind().name}, {"unit", view.weight().unit()}, {"functions", functions}}));
  }

  static std::string_view ModuleOf(const Profile& profile, const Annotation& annotation) {
    return profile.modules[profile.functions[annotation.function].module].Name();
  }

  void PrintText(const View& view, const Annotation& annotation, Output& out) {
    const Profile& profile = view.profile();
    const auto shares = [&](const CodeWeight& weight) {
      const auto share = [&](uint64_t part) {
        return part == 0 ? "" : fmt::format("{:.2f}%", Percent(part, annotation.total));
      };
      return fmt::format("{:>7} {:>7}", share(weight.total), share(weight.self));
    };
    out.Heading(fmt::format("{} in {}: {}, {} of them its own", profile.NameOf(annotation.function),
                            ModuleOf(profile, annotation), Describe(view, annotation.total),
                            view.weight().Text(annotation.self)));
    std::optional<StringId> file;
    for (const LineWeight& line : annotation.lines) {
      const std::string& path = profile.strings[line.file];
      SourceListing& source = sources_.Get(path, profile);
      if (std::exchange(file, line.file) != line.file) {
        if (source.DoubtIfNewerThan(
                profile.modules[profile.functions[annotation.function].module].identity))
          Warn(fmt::format("{} is {}", path, source.doubt));
        const std::string& doubt = source.doubt;
        const std::string title = doubt.empty() ? path : fmt::format("{} ({})", path, doubt);
        out.Line();
        out.Heading(
            fmt::format("{:>7} {:>7}  {}", "Total", "Self",
                        path.empty() ? "No source lines: they need debug info (-g)" : title));
      }
      out.Line(fmt::format("{}  {:>6}  {}", shares(line),
                           line.number != 0 ? std::to_string(line.number) : "?",
                           absl::StrReplaceAll(std::string(source.LineAt(line.number)),
                                               {{"\t", "    "}, {"\r", ""}})));
    }
    out.Line();
    if (annotation.instructions.empty()) return;
    out.Heading(fmt::format("{:>7} {:>7}  Instruction", "Total", "Self"));
    for (const InstructionWeight& instruction : annotation.instructions) {
      const std::string source = SourceText(profile, {0, instruction.file, instruction.number});
      out.Line(fmt::format("{}  {:#8x}  {:<44}  {}", shares(instruction), instruction.address.value,
                           instruction.is_return ? "(after a call)" : instruction.text,
                           source.substr(source.rfind('/') + 1)));
    }
    out.Line();
  }

  static Json ToJson(const View& view, const Annotation& annotation) {
    const Profile& profile = view.profile();
    const auto weighed = [&](Json object, const CodeWeight& weight) {
      object.Set("self", view.weight().Shown(weight.self));
      object.Set("total", view.weight().Shown(weight.total));
      return object;
    };
    Json lines = Json::Array();
    for (const LineWeight& line : annotation.lines) {
      lines.Push(weighed(
          Json::Object({{"file", profile.strings[line.file]}, {"line", line.number}}), line));
    }
    Json instructions = Json::Array();
    for (const InstructionWeight& instruction : annotation.instructions) {
      instructions.Push(weighed(Json::Object({{"address", Json::Hex(instruction.address.value)},
                                              {"text", instruction.text},
                                              {"file", profile.strings[instruction.file]},
                                              {"line", instruction.number}}),
                                instruction));
    }
    Json function = weighed(Json::Object({{"function", profile.NameOf(annotation.function)},
                                          {"module", ModuleOf(profile, annotation)}}),
                            annotation);
    return function.Set("lines", lines).Set("instructions", instructions);
  }

  std::string function_;
  uint64_t limit_ = 10;
  Sources sources_;
};

const Registered<AnnotateCommand> kAnnotateEntry(
    "annotate", "A function's weight by source line and by instruction");

}  // namespace
}  // namespace cairn
