#include "runtimes/v8/isolate.h"

#include <deque>

#include "base/error.h"
#include "runtimes/reading/entry.h"

namespace cairn::v8 {

class Isolate::Sighting : public OwnPlacer {
 public:
  struct Note {
    uint64_t frame_pointer = 0;
    std::shared_ptr<const Function> function;  // Null if it could not be read.
    bool is_interpreted = false;
    RuntimeFrame frame;
  };

  Sighting(std::shared_ptr<Isolate> isolate, Nanoseconds time)
      : isolate_(std::move(isolate)), time_(time) {}

  Placement Place(const RuntimeStack& stack, std::span<const NativeFrame> natives) override {
    constexpr uint64_t kRecordBytes = 16;
    compiled_.clear();
    Placement placement;
    const auto add_gap = [&](size_t depth) {
      if (placement.frames.empty() || placement.frames.back().frame != &stack.gap)
        placement.frames.push_back({depth, &stack.gap});
      placement.is_broken = true;
    };
    const size_t count = std::min(natives.size() + 1, stack.frame_starts.size());
    for (size_t depth = 0; depth + 1 < count; ++depth) {
      const NativeFrame& native = natives[depth];
      // V8's builtins are the only code of its binary that has no unwind info.
      if (!native.is_generated && (!native.is_in_interpreter || native.has_unwind_info)) continue;
      const uint64_t record = stack.frame_starts[depth + 1].value - kRecordBytes;
      const auto note = std::ranges::lower_bound(notes, record, {}, &Note::frame_pointer);
      std::span<const RuntimeFrame> frames;
      if (note != notes.end() && note->frame_pointer == record) {
        frames = FramesOf(*note, native);
        if (frames.empty()) add_gap(depth);
      } else if (depth == 0 && native.is_generated) {
        frames = FramesOfUnfinished(native);
      } else if (note == notes.end() && is_cut) {
        add_gap(depth);
      }
      for (const RuntimeFrame& frame : frames) placement.frames.push_back({depth, &frame});
    }
    return placement;
  }

  std::vector<Note> notes;  // By frame pointer.
  std::vector<cairn_v8_function> candidates;
  bool is_cut = false;

 private:
  // The top byte of an address in generated code is its version.
  static uint64_t AddressOf(const NativeFrame& native) { return native.inside.value << 8 >> 8; }

  // Empty unless the code is that function's.
  std::span<const RuntimeFrame> FramesIn(const Code* code, const NativeFrame& native,
                                         const std::shared_ptr<const Function>& function) {
    if (code == nullptr || !code->IsOf(*function)) return {};
    return compiled_.emplace_back(code->FramesAt(AddressOf(native), function));
  }

  std::span<const RuntimeFrame> FramesOf(const Note& note, const NativeFrame& native) try {
    if (!note.function) return {};
    // The builtins may have been copied to be near the compiled code. A function that
    // WebAssembly exports has no bytecodes either.
    const bool may_be_builtin = note.is_interpreted || !note.function->bytecodes;
    if (!native.is_generated || (may_be_builtin && isolate_->code_.IsCodeless(AddressOf(native))))
      return {&note.frame, 1};
    const Code* code = isolate_->code_.At(AddressOf(native), time_);
    return code == nullptr && may_be_builtin ? std::span(&note.frame, 1)
                                             : FramesIn(code, native, note.function);
  } catch (const Error&) {
    return {};
  }

  // The innermost frame is being built or taken down, or is not that of a function.
  std::span<const RuntimeFrame> FramesOfUnfinished(const NativeFrame& native) {
    if (isolate_->code_.IsCodeless(AddressOf(native))) return {};
    for (const cairn_v8_function& candidate : candidates) {
      try {
        const std::shared_ptr<const Function> function = isolate_->functions_.Find(candidate);
        const auto frames =
            FramesIn(isolate_->code_.At(AddressOf(native), time_), native, function);
        if (!frames.empty()) return frames.last(1);
      } catch (const Error&) {
        continue;
      }
    }
    return {};
  }

  std::shared_ptr<Isolate> isolate_;
  Nanoseconds time_;
  std::deque<std::vector<RuntimeFrame>> compiled_;  // Of the last placement.
};

std::shared_ptr<OwnPlacer> Isolate::Decode(ByteReader entries, Nanoseconds time,
                                           absl::FunctionRef<bool(ProcessAddress)> is_generated) {
  auto sighting = std::make_shared<Sighting>(shared_from_this(), time);
  while (entries.remaining() >= sizeof(SectionEntry)) {
    const auto entry = entries.Read<SectionEntry>();
    if (entry.type != CAIRN_ENTRY_V8_FRAME || entries.remaining() < sizeof(cairn_v8_function)) {
      sighting->is_cut = true;
      break;
    }
    const auto seen = entries.Read<cairn_v8_function>();
    if (is_generated(ProcessAddress(seen.pc))) code_.ReadAhead(seen.pc);
    if (entry.value == 0) {
      sighting->candidates.push_back(seen);
      continue;
    }
    Sighting::Note& note = sighting->notes.emplace_back(Sighting::Note{entry.value});
    try {
      note.function = functions_.Find(seen);
    } catch (const Error&) {
      continue;
    }
    const auto offset = static_cast<int32_t>(entry.number);
    note.is_interpreted = entry.number != CAIRN_V8_NO_OFFSET && note.function->bytecodes &&
                          offset >= -1 && offset < int64_t{note.function->bytecodes->size};
    note.frame = {note.function, note.is_interpreted ? note.function->LineOfBytecode(offset) : 0};
  }
  std::ranges::sort(sighting->notes, {}, &Sighting::Note::frame_pointer);
  return sighting;
}

}  // namespace cairn::v8
