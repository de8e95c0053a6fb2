#include <fmt/format.h>

#include <ranges>

#include "analysis/query/event_order.h"
#include "analysis/query/field_text.h"
#include "analysis/stacks/call_paths.h"
#include "base/text.h"
#include "cli/reading_command.h"

namespace cairn {
namespace {

// Prints events as `perf script` does, or makes them JSON. Stacks are innermost first.
class EventPrinter {
 public:
  explicit EventPrinter(const Profile& profile)
      : profile_(profile), ends_(profile.StackEnds()), frame_texts_(profile.frames.size()) {}

  std::string Text(const EventKind& kind, const EventBlock& block, size_t row) {
    const Thread& thread = profile_.threads[block.threads[row]];
    const Nanoseconds time = block.times[row];
    std::string text =
        fmt::format("{} {}/{} ", thread.name, profile_.processes[thread.process].pid, thread.tid);
    if (block.cpus[row] != kNoCpu) text += fmt::format("[{:03}] ", block.cpus[row]);
    text += fmt::format("{}.{:06}: {}:", time / kSecond, time % kSecond / kMicrosecond, kind.name);
    for (size_t i = 0; i < block.values.size(); ++i) {
      const Field& field = kind.fields[i];
      text += fmt::format(" {}={}", field.name,
                          LabelledFieldText(profile_, field.type, block.values[i][row]));
    }
    text = Printable(text) + '\n';
    const StackId stack = block.stacks[row];
    for (StackId id = stack; id >= kFirstStack; id = profile_.stacks[id].caller) {
      text += FrameText(profile_.stacks[id].frame);
    }
    if (IsBroken(ends_[stack])) {
      text += fmt::format("\t{:16} [broken] ({})\n", 0, TextOf(ends_[stack]).token);
    }
    return text + '\n';
  }

  Json ToJson(const EventKind& kind, const EventBlock& block, size_t row) const {
    Json fields = Json::Object();
    for (size_t i = 0; i < block.values.size(); ++i) {
      const auto& [name, type] = kind.fields[i];
      fields.Set(name, FieldJson(profile_, type, block.values[i][row]));
    }
    Json frames = Json::Array();
    for (StackId id = block.stacks[row]; id >= kFirstStack; id = profile_.stacks[id].caller) {
      AddFrame(profile_.stacks[id].frame, frames);
    }
    const Thread& thread = profile_.threads[block.threads[row]];
    const Process& process = profile_.processes[thread.process];
    return Json::Object({{"time_s", InUnits(block.times[row], kSecond)},
                         {"event", kind.name},
                         {"process", process.name},
                         {"pid", process.pid},
                         {"thread", thread.name},
                         {"tid", thread.tid},
                         {"cpu", block.cpus[row] == kNoCpu ? Json() : Json(block.cpus[row])},
                         {"fields", fields},
                         {"stack", frames},
                         {"stack_end", TextOf(ends_[block.stacks[row]]).token}});
  }

 private:
  const std::string& FrameText(FrameId id) {
    std::string& text = frame_texts_[id];
    if (!text.empty()) return text;
    const Frame& frame = profile_.frames[id];
    for (const Line& line : std::views::reverse(profile_.LinesOf(id))) {
      std::string name = profile_.NameOf(line.function);
      const Role role = RoleOf(profile_, id, line);
      if (role == Role::kLabel || role == Role::kGrafted || IsInterpreted(role))
        name = Symbol{name, "", role}.Decorated();
      text += fmt::format(
          "\t{:16x} {} ({})\n", frame.Has(Frame::kNoAddress) ? 0 : frame.address.value,
          Printable(name),
          line.inlined ? "inlined" : Printable(profile_.modules[frame.module].identity.path));
    }
    return text;
  }

  void AddFrame(FrameId id, Json& frames) const {
    const Frame& frame = profile_.frames[id];
    for (const Line& line : std::views::reverse(profile_.LinesOf(id))) {
      Json object = Json::Object({{"function", profile_.NameOf(line.function)},
                                  {"module", profile_.modules[frame.module].Name()},
                                  {"kind", NameOf(RoleOf(profile_, id, line))}});
      if (!frame.Has(Frame::kNoAddress)) object.Set("address", Json::Hex(frame.address.value));
      if (line.file != 0) object.Set("file", profile_.strings[line.file]).Set("line", line.number);
      frames.Push(object);
    }
  }

  const Profile& profile_;
  std::vector<StackEnd> ends_;
  std::vector<std::string> frame_texts_;
};

class Dump : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Number({"--limit", "N", "Stop after this many events"}, 1, UINT64_MAX, limit_);
  }

  void Present(const Profile& profile, Output& out) override {
    const View view(profile, selection_);
    EventPrinter printer(profile);
    std::optional<JsonList> list;
    if (json_) list.emplace(Json::Document({}), "events", out);
    uint64_t printed = 0;
    ForEachEventInOrder(view, selection_.event.empty(),
                        [&](const EventKind& kind, const EventBlock& block, size_t row) {
                          if (list) {
                            list->Push(printer.ToJson(kind, block, row));
                          } else {
                            out.Write(printer.Text(kind, block, row));
                          }
                          return ++printed != limit_;
                        });
    if (list) list->Finish();
    if (printed == 0) ExplainEmpty(profile);
  }

  uint64_t limit_ = 0;
};

const Registered<Dump> kDumpEntry("dump", "Each event in time order, with its fields and stack");

}  // namespace
}  // namespace cairn
