#include <re2/re2.h>

#include "formats/firefox/frames.h"
#include "formats/foreign_frames.h"
#include "formats/text_input.h"

namespace cairn::firefox {
namespace {

// A Gecko frame is one string: an address, "name (in library)", "name (script:line)" or a label.
class Gecko : public FrameTable {
 public:
  Gecko(Value libs, Value thread, const StringTable& strings, Libraries& libraries)
      : builder_(libraries.builder()),
        strings_(strings),
        libraries_(libraries),
        locations_(ColumnOf(thread["frameTable"], "location")),
        lines_(ColumnOf(thread["frameTable"], "line")) {
    for (const Value lib : libs.Items()) libs_.emplace(Cell(lib, "end"), lib);
  }

  size_t size() const override { return locations_.size(); }

  FrameRow Describe(size_t row) override {
    static const RE2 kNative(R"((.*) \(in ([^)]*)\)(?: \+ \d+| \(.*:.*\))?)");
    static const RE2 kScript(
        R"((?:(.*?) \((.+?):(\d+)(?::\d+)?\)|(\S*[/.-]\S*?(?: -> \S+?)*):(\d+)(?::\d+)?)(?:\[\d+\])?)");
    const std::string location(strings_.At(locations_.Index(row)));
    if (const std::optional<uint64_t> address = ParseAddress(location))
      return Native(*address, location);
    std::string name;
    std::string file;
    if (RE2::FullMatch(location, kNative, &name, &file)) {
      const ModuleId module = builder_.AddModule({ModuleKindOf(file), file});
      return {{.module = module, .flags = Frame::kNoAddress},
              Line{builder_.AddFunction(TidyFunctionName(name), module)}};
    }
    std::string line;
    std::string whole_script;
    if (!RE2::FullMatch(location, kScript, &name, &file, &line, &whole_script)) {
      return BareFrame(builder_, location);
    }
    file += whole_script;
    // Loaders put their own address and an arrow before the script's.
    constexpr std::string_view kArrow = " -> ";
    if (const size_t arrow = file.rfind(kArrow); arrow != std::string::npos) {
      file.erase(0, arrow + kArrow.size());
    }
    return ScriptFrame(builder_, name.empty() ? "(root scope) " + file : name, file,
                       lines_.Index(row).value_or(ParseNumber<uint32_t>(line).value_or(0)));
  }

 private:
  static uint64_t Cell(Value lib, std::string_view key) {
    return Numbers::AsIndex(lib[key].Number()).value_or(0);
  }

  FrameRow Native(uint64_t address, std::string_view location) {
    const auto found = libs_.upper_bound(address);
    if (found == libs_.end() || address < Cell(found->second, "start")) {
      return BareFrame(builder_, location);
    }
    const Value lib = found->second;
    const ModuleId module = libraries_.ModuleOf(lib);
    const uint64_t relative = address - Cell(lib, "start") + Cell(lib, "offset");
    return {.frame = {libraries_.AddressOf(module, relative), module}, .returns_here = true};
  }

  ProfileBuilder& builder_;
  const StringTable& strings_;
  Libraries& libraries_;
  std::map<uint64_t, Value> libs_;  // By where they end.
  Numbers locations_;
  Numbers lines_;
};

}  // namespace

std::unique_ptr<FrameTable> GeckoFrames(Value libs, Value thread, const StringTable& strings,
                                        Libraries& libraries) {
  return std::make_unique<Gecko>(libs, thread, strings, libraries);
}

}  // namespace cairn::firefox
