#include "runtimes/reading/decoder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8.h>

#include "base/error.h"
#include "runtimes/python/line_table.h"
#include "runtimes/reading/build.h"
#include "runtimes/reading/entry.h"
#include "runtimes/reading/walk_state.h"

namespace cairn {
namespace {

struct CodeObject : RuntimeFunction {
  uint32_t LineAt(int32_t position) const override { return lines.LineAt(position); }

  std::vector<uint8_t> line_bytes;
  python::LineTable lines;
};

std::shared_ptr<const RuntimeFunction> PythonNotice(std::string name) {
  return Notice(ModuleKind::kPython, std::move(name));
}

// A string's characters all have one size. Python gives each byte of a file name that is not UTF-8
// a surrogate of its own.
std::string AsUtf8(Bytes bytes, size_t character_bytes) {
  if (character_bytes == 0) return std::string(AsText(bytes).substr(0, AsText(bytes).find('\0')));
  std::string text;
  for (; character_bytes - 1 < 4 && bytes.size() >= character_bytes;
       bytes = bytes.subspan(character_bytes)) {
    uint32_t point = 0;
    std::memcpy(&point, bytes.data(), character_bytes);
    if (point >= 0xdc80 && point <= 0xdcff) {
      text += static_cast<char>(point);
    } else {
      const bool is_valid = point < 0xd800 || (point > 0xdfff && point <= 0x10ffff);
      utf8::append(is_valid ? point : 0xfffd, std::back_inserter(text));
    }
  }
  return text;
}

}  // namespace

class Decoder::Section {
 public:
  Section(Decoder& decoder, uint64_t reader, std::span<const uint64_t> words, RuntimeStack& stack)
      : decoder_(decoder),
        reader_(reader),
        in_(BytesOf(words), "an interpreter's frames"),
        stack_(stack) {}

  // Returns whether there was anything to show.
  bool Read() {
    while (!in_.done()) Take(in_.Read<SectionEntry>());
    return has_frames_ || stack_.state || stack_.home;
  }

 private:
  std::pair<Bytes, uint8_t> TakeBytes() {
    constexpr uint64_t kGroupBytes = CAIRN_READING_TEXT_GROUP_WORDS * sizeof(uint64_t);
    const auto entry = in_.Read<SectionEntry>();
    if (entry.type != CAIRN_ENTRY_TEXT) in_.Reject("a text is missing");
    const Bytes padded = in_.Take((entry.number + kGroupBytes - 1) / kGroupBytes * kGroupBytes);
    return {padded.first(entry.number), entry.detail};
  }

  std::string TakeText() {
    const auto [bytes, detail] = TakeBytes();
    return AsUtf8(bytes, detail & ~CAIRN_READING_TEXT_IS_CUT) +
           ((detail & CAIRN_READING_TEXT_IS_CUT) != 0 ? " [cut]" : "");
  }

  void TakeFunction(const SectionEntry& entry) {
    auto function = std::make_shared<RuntimeFunction>();
    function->identity = entry.value;
    function->language = language_;
    function->is_call = true;
    while (!in_.done() && ByteReader(in_).Read<uint8_t>() == CAIRN_ENTRY_TEXT)
      function->name += std::exchange(function->file, TakeText());
    if (function->name.empty()) function->name = "<unnamed>";
    decoder_.Keep(reader_, entry.index % CAIRN_READING_DESCRIBED, std::move(function));
  }

  void TakeCode(const SectionEntry& entry) {
    if (language_ != ModuleKind::kPython) return TakeFunction(entry);
    auto code = std::make_shared<CodeObject>();
    code->identity = entry.value;
    code->language = ModuleKind::kPython;
    code->is_call = true;
    code->name = TakeText();
    code->file = TakeText();
    const auto [bytes, detail] = TakeBytes();
    code->line_bytes.assign(bytes.begin(), bytes.end());
    code->lines = {entry.detail, static_cast<int32_t>(entry.number), code->line_bytes,
                   (detail & CAIRN_READING_TEXT_IS_CUT) != 0};
    if (code->name.empty()) code->name = "<unnamed>";
    decoder_.Keep(reader_, entry.index % CAIRN_READING_DESCRIBED, std::move(code));
  }

  RuntimeStack::Group& OpenGroup() {
    if (!std::exchange(is_group_open_, true))
      stack_.groups.push_back({.is_on_other_stack = is_on_other_stack_});
    return stack_.groups.back();
  }

  void TakeFrame(const SectionEntry& entry) {
    Function function = decoder_.Find(entry.value);
    // There was no room to describe it.
    const auto position = static_cast<int32_t>(function ? entry.number : 0);
    if (!function)
      function = language_ == ModuleKind::kPython ? decoder_.missing_call_ : GapOf(language_);
    OpenGroup().frames.push_back({std::move(function), position});
    last_with_frames_ = stack_.groups.size() - 1;
    has_frames_ = true;
  }

  void TakeTask(const SectionEntry& entry) {
    const std::string name = entry.value != 0 ? fmt::format("Task-{}", entry.value) : TakeText();
    if (!last_with_frames_) return;
    std::vector<RuntimeFrame>& frames = stack_.groups[*last_with_frames_].frames;
    if (entry.type == CAIRN_ENTRY_TASK) {
      awaiters_.clear();
      return frames.push_back({PythonNotice(fmt::format("[task {}]", name))});
    }
    if (entry.detail == 0) awaiters_.clear();
    // Several that await one task share a frame.
    if (!awaiters_.empty() && !frames.empty()) frames.pop_back();
    awaiters_.insert(std::ranges::upper_bound(awaiters_, name), name);
    frames.push_back({PythonNotice(fmt::format("[awaited by {}]", fmt::join(awaiters_, ", ")))});
    if (entry.detail == 0) awaiters_.clear();
  }

  void Take(const SectionEntry& entry) {
    switch (entry.type) {
      case CAIRN_ENTRY_PROCESS:
        if (entry.detail >= CAIRN_LANGUAGES) in_.Reject("its language is unknown");
        language_ = KindOfLanguage(entry.detail);
        stack_.gap = {GapOf(language_)};
        stack_.serial = entry.number;
        return;
      case CAIRN_ENTRY_UNFILLED: stack_.may_be_unfilled = true; return;
      case CAIRN_ENTRY_HOME: stack_.home = ProcessAddress(entry.value); return;
      case CAIRN_ENTRY_RUN:
        OpenGroup().is_of_loop = true;
        is_group_open_ = false;
        return;
      case CAIRN_ENTRY_OTHER_STACK:
        is_on_other_stack_ = true;
        is_group_open_ = false;
        return;
      case CAIRN_ENTRY_GIL_WAIT:
        stack_.state = {decoder_.gil_wait_};
        stack_.lock_holder = entry.value;
        return;
      case CAIRN_ENTRY_THREAD:
        if (!has_frames_) stack_.thread = entry.value;
        is_group_open_ = false;
        return;
      case CAIRN_ENTRY_THREAD_NAME: stack_.thread_name = TakeText(); return;
      case CAIRN_ENTRY_CODE: return TakeCode(entry);
      case CAIRN_ENTRY_FRAME: return TakeFrame(entry);
      case CAIRN_ENTRY_ANCHOR:
        OpenGroup().anchor = ProcessAddress(entry.value);
        is_group_open_ = false;
        return;
      case CAIRN_ENTRY_CUT:
        has_frames_ = OpenGroup().is_cut = true;
        if (entry.detail != 0) OpenGroup().frames.clear();
        return;
      case CAIRN_ENTRY_TASK:
      case CAIRN_ENTRY_AWAITER: return TakeTask(entry);
      default: in_.Reject("an entry has an unknown type");
    }
  }

  Decoder& decoder_;
  uint64_t reader_;
  ByteReader in_;
  RuntimeStack& stack_;
  ModuleKind language_ = ModuleKind::kPython;
  bool is_on_other_stack_ = false;
  bool has_frames_ = false;
  bool is_group_open_ = false;
  std::optional<size_t> last_with_frames_;
  std::vector<std::string> awaiters_;
};

Decoder::Decoder()
    : missing_call_([] {
        auto call = std::make_shared<RuntimeFunction>(*GapOf(ModuleKind::kPython));
        call->is_call = true;
        return call;
      }()),
      gil_wait_(PythonNotice("[waiting for the GIL]")) {}

Decoder::Function Decoder::Find(uint64_t identity) const {
  const auto found = by_identity_.find(identity);
  return found != by_identity_.end() ? found->second.lock() : nullptr;
}

void Decoder::Keep(uint64_t reader, uint16_t index, Function function) {
  if (Function same = Find(function->identity)) function = std::move(same);
  by_identity_[function->identity] = function;
  relied_on_[reader][index] = std::move(function);
  if (by_identity_.size() < next_sweep_) return;
  absl::erase_if(by_identity_, [](const auto& entry) { return entry.second.expired(); });
  next_sweep_ = 2 * by_identity_.size() + CAIRN_READING_DESCRIBED;
}

std::shared_ptr<RuntimeStack> Decoder::Decode(uint64_t reader, std::span<const uint64_t> section) {
  auto stack = std::make_shared<RuntimeStack>();
  stack->gap = {GapOf(ModuleKind::kPython)};
  try {
    return Section(*this, reader, section, *stack).Read() ? stack : nullptr;
  } catch (const Error&) {
    stack->groups = {{.is_cut = true}};
    return stack;
  }
}

}  // namespace cairn
