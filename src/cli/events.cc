#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "capture/events/event_names.h"
#include "cli/output.h"
#include "cli/subcommand.h"

namespace cairn {
namespace {

class Events : public Subcommand {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Text({"TEXT", "", "List only the events whose name holds this"}, part_);
    arguments.Flag("--json", "Print JSON", json_);
  }

  int Run() override {
    std::vector<OfferedEvent> events = OfferedEvents(Warn);
    std::erase_if(events, [part = absl::AsciiStrToLower(part_)](const OfferedEvent& event) {
      return absl::AsciiStrToLower(event.name).find(part) == std::string::npos;
    });
    if (events.empty()) Warn(fmt::format("no event's name holds '{}'", part_));
    Output out;
    if (json_) {
      out.Print(ToJson(events));
    } else {
      Print(events, out);
    }
    out.Finish();
    return 0;
  }

 private:
  static Json ToJson(const std::vector<OfferedEvent>& events) {
    Json list = Json::Array();
    for (const auto& [name, category, description] : events) {
      list.Push(
          Json::Object({{"name", name}, {"category", category}, {"description", description}}));
    }
    return Json::Document({{"events", list}});
  }

  static void Print(const std::vector<OfferedEvent>& events, Output& out) {
    std::string_view heading;
    for (const auto& [name, category, description] : events) {
      if (category != heading) {
        if (!heading.empty()) out.Line();
        out.Heading(fmt::format("{}{}s", absl::ascii_toupper(category[0]), category.substr(1)));
        heading = category;
      }
      out.Line(fmt::format("  {:<{}}  {}", name, category == "tracepoint" ? 40 : 23, description));
    }
  }

  std::string part_;
  bool json_ = false;
};

const Registered<Events> kEventsEntry("events", "What --stackwalk and --on accept on this machine");

}  // namespace
}  // namespace cairn
