#include "formats/sysprof/reader.h"

#include <linux/perf_event.h>

#include <ctime>
#include <ranges>

#include "base/text.h"
#include "formats/foreign_frames.h"
#include "formats/sysprof/mappings.h"
#include "formats/sysprof/names.h"
#include "formats/task_index.h"
#include "profile/facts.h"

namespace cairn {
namespace sysprof {
namespace {

// A record has a thread's name, or a whole command line.
std::string_view ProgramOf(std::string_view command) {
  constexpr size_t kLongestThreadName = 15;
  const bool has_path = command.starts_with('/') || command.starts_with('.');
  if (!has_path && command.size() <= kLongestThreadName) return command;
  command = command.substr(0, command.find(' '));
  return command.substr(command.rfind('/') + 1);
}

class Reader {
 public:
  Reader(const Input& input, ProfileBuilder& builder)
      : capture_(input.bytes), builder_(builder), size_(input.bytes.size()) {}

  void Read() {
    Survey();
    for (const Record& record : capture_.records) {
      if (record.type == kMap) mappings_.Map(record);
      if (record.type == kFork) mappings_.Fork(record);
      if (record.type == kSample) AddSample(record);
    }
    builder_.SetFact(facts::kDuration, std::to_string(SinceStart(capture_.end)));
    NoteStart();
    if (capture_.cut_short) WarnCutShort(builder_, size_);
    WarnSkipped(builder_, capture_.unknown_records, "unknown record");
    if (capture_.allocations != 0) {
      builder_.Warn(fmt::format("skipped {}; only CPU samples are read",
                                Counted(capture_.allocations, "allocation record")));
    }
  }

 private:
  // As in Sysprof, a process goes by its last name. One that has none has its parent's.
  void Survey() {
    for (const Record& record : capture_.records) {
      ByteReader in = record.body;
      if (record.type == kSample) start_ = std::min(start_, record.time);
      if (record.type == kProcess) process_names_[record.pid] = ProgramOf(in.CString());
      if (record.type == kFork) {
        const std::string_view name = process_names_[record.pid];
        if (!name.empty()) process_names_[in.Read<int32_t>()] = name;
      }
    }
  }

  Nanoseconds SinceStart(int64_t time) const {
    return time > start_ ? std::min<uint64_t>(static_cast<uint64_t>(time) - start_, INT64_MAX) : 0;
  }

  void NoteStart() {
    std::tm date{};
    if (strptime(std::string(capture_.date).c_str(), "%Y-%m-%dT%H:%M:%S%z", &date) == nullptr)
      return;
    const int64_t zone = date.tm_gmtoff;
    NoteDate(builder_, static_cast<Nanoseconds>(timegm(&date) - zone) * kSecond);
  }

  FrameId NamedFrame(std::string_view name, ModuleId module) {
    return builder_.AddNamedFrame({builder_.AddFunction(name, module)});
  }

  FrameId Describe(int32_t pid, uint64_t address, const Mapping* mapping, bool in_kernel,
                   bool is_return) {
    if (const auto found = capture_.generated_names.find(address);
        found != capture_.generated_names.end()) {
      return NamedFrame(found->second, NamelessModule(builder_, ModuleKind::kGenerated));
    }
    const std::string name = names_.Of(pid, address, in_kernel);
    Frame frame{ModuleAddress(address), 0, static_cast<uint8_t>(is_return ? Frame::kReturn : 0)};
    bool is_identified = false;
    if (in_kernel) {
      frame.module = NamelessModule(builder_, ModuleKind::kKernel);
    } else if (mapping == nullptr) {
      if (name.empty()) return StrayFrame(builder_, address);
      frame.module = NamelessModule(builder_);
    } else {
      const std::string path(mapping->path.empty() ? "//anon" : mapping->path);
      is_identified = IsUsableBuildId(mapping->build_id);
      frame.module = builder_.AddModule(
          {ModuleKindOf(path), path, std::string(is_identified ? mapping->build_id : "")});
      frame.address = ModuleAddress(address - mapping->start + mapping->offset);
      frame.flags |= Frame::kFileOffset;
    }
    if (!name.empty()) return NamedFrame(TidyFunctionName(name), frame.module);
    if (is_identified) return builder_.AddFrame(frame);
    // The binary at that path may be another build, so only --symbols may name this frame.
    const Line line{builder_.AddFunction("", frame.module, frame.address)};
    return ForeignFrames(builder_, frame, {&line, 1}).front();
  }

  // The addresses are innermost first, with the kernel's marks between its own and the program's.
  void AddSample(const Record& record) {
    ByteReader in = record.body;
    const auto [count, unused] = in.Read<std::array<uint16_t, 2>>();
    const auto tid = in.Read<int32_t>();
    std::vector<FrameId> frames;
    bool in_kernel = false;
    bool is_return = false;
    for (size_t index = 0; index < count; ++index) {
      const auto address = in.Read<uint64_t>();
      if (address >= PERF_CONTEXT_MAX) {
        in_kernel = address != PERF_CONTEXT_USER && address != PERF_CONTEXT_GUEST_USER;
        is_return = false;
        continue;
      }
      const Mapping* mapping = in_kernel ? nullptr : mappings_.At(record.pid, address);
      const auto [entry, added] =
          frames_.try_emplace({record.pid, address, mapping, in_kernel, is_return});
      if (added) entry->second = Describe(record.pid, address, mapping, in_kernel, is_return);
      frames.push_back(entry->second);
      is_return = true;
    }
    StackId stack = EmptyStack(frames.empty() ? StackEnd::kNotWalked : StackEnd::kRoot);
    for (const FrameId frame : std::views::reverse(frames)) stack = builder_.Push(stack, frame);
    std::string_view name = process_names_[record.pid];
    if (name.empty()) name = "unknown";
    builder_.AddEvent(kind_, {SinceStart(record.time),
                              tasks_.ThreadOf(record.pid, name, tid > 0 ? tid : record.pid, name),
                              stack, record.cpu >= 0 ? static_cast<uint32_t>(record.cpu) : kNoCpu});
  }

  const Capture capture_;
  ProfileBuilder& builder_;
  const size_t size_;
  // A capture does not say how much time a sample stands for.
  const KindId kind_ = builder_.AddKind({std::string(kProfileEvent)});
  TaskIndex tasks_{builder_};
  Mappings mappings_{capture_};
  Names names_{capture_};
  int64_t start_ = capture_.start;
  absl::flat_hash_map<int32_t, std::string_view> process_names_;
  absl::flat_hash_map<std::tuple<int32_t, uint64_t, const Mapping*, bool, bool>, FrameId> frames_;
};

}  // namespace
}  // namespace sysprof

bool IsSysprof(Bytes start) { return AsText(start).starts_with("\x5e\x97\xca\xfd"); }

void ReadSysprof(const Input& input, ProfileBuilder& builder) {
  sysprof::Reader(input, builder).Read();
}

}  // namespace cairn
