#include "shim/frame_sender.h"

#include <pthread.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "runtimes/reading/reader.h"
#include "shim/code_watch.h"
#include "shim/fault_guard.h"
#include "shim/process.h"
#include "shim/python_allocator.h"
#include "shim/readable_pages.h"

namespace cairn::heap {

// Any pointer that it meets may be wild, and any page may have gone since it was last read. So each
// load is guarded. In a thread whose faults the guard would not get, the kernel copies the words.
struct FrameSender::Reader : cairn_reading {
  struct Word {
    uint64_t address;
    uint64_t mask;
    uint64_t value;
  };
  struct Text {
    uint64_t address;
    uint64_t words;
  };
  static constexpr uint32_t kMostWords = 16 << 10;
  static constexpr uint32_t kMostTexts = 2 << 10;
  static constexpr uint32_t kMostTextWords = 32 << 10;

  // What is being read needs no note, since it lasts as long as its code object.
  bool IsWatched() const { return describing != 0 && code_life != 0; }

  void Fail() {
    has_failed = 1;
    is_complete = false;
  }

  void CheckGuard() {
    guard_changes = g_guard_changes.load(std::memory_order_relaxed);
    is_guarded = IsGuardInForce();
    is_complete &= is_guarded;
  }

  __attribute__((noinline)) bool LoadByKernel(uint64_t address, uint64_t& value) {
    if (address - window_start >= window_words * sizeof value) {
      window_start = address & -sizeof window;
      const iovec to{window, sizeof window};
      const iovec from{At<void>(window_start), sizeof window};
      const long bytes =
          SystemCall(SYS_process_vm_readv, SystemCall(SYS_gettid), &to, 1, &from, 1, 0);
      window_words = bytes == sizeof window ? std::size(window) : 0;
    }
    value = window[(address - window_start) / sizeof value];
    return window_words != 0;
  }

  // The guard can be put out of force in ways that are not wrapped, so it is checked again at each
  // new page. Asking about that also spares most faults.
  bool Load(uint64_t address, uint64_t& value) {
    if (is_guarded && !g_readable_pages.Has(address)) [[unlikely]] {
      if (!g_readable_pages.Ask(address)) return false;
      CheckGuard();
    }
    return is_guarded ? TryLoad(address, value) : LoadByKernel(address, value);
  }

  __u64 ReadWord(uint64_t address, uint64_t mask, bool may_change) {
    uint64_t value = 0;
    if (address % sizeof address != 0 || !Load(address, value)) return Fail(), 0;
    value &= mask;
    if (IsWatched()) return g_code_watch.Watch(describing), value;
    if (!may_change) return value;
    is_complete &= word_count < kMostWords;
    if (is_complete) noted[word_count++] = {address, mask, value};
    return value;
  }

  // It reads whole words, for which the buffer has room.
  void ReadText(void* to, uint64_t bytes, uint64_t address) {
    auto* text = static_cast<__u64*>(to);
    const uint64_t skipped = address % sizeof address;
    const uint64_t count = (skipped + bytes + sizeof address - 1) / sizeof address;
    for (uint64_t i = 0, word = 0; i < count; text[i++] = word) {
      if (!Load(address - skipped + i * sizeof word, word)) return Fail();
    }
    if (!IsWatched()) NoteText(address - skipped, text, count);
    auto* letters = static_cast<char*>(to);
    if (skipped != 0) std::memmove(letters, letters + skipped, bytes);
    std::memset(letters + bytes, 0, count * sizeof address - bytes);
  }

  void NoteText(uint64_t address, const __u64* text, uint64_t count) {
    is_complete &= text_count < kMostTexts && text_words + count <= kMostTextWords;
    if (!is_complete) return;
    texts[text_count++] = {address, count};
    std::memcpy(copies + text_words, text, count * sizeof *text);
    text_words += count;
  }

  bool IsUnchanged() const {
    if (pages_life != g_readable_pages.life()) return false;
    if (guard_changes != g_guard_changes.load(std::memory_order_relaxed)) return false;
    if (code_life != 0 && code_life != g_code_watch.life()) return false;
    uint64_t now = 0;
#pragma GCC unroll 4
    for (const Word* word = noted; word != noted + word_count; ++word) {
      if (!TryLoad(word->address, now) || (now & word->mask) != word->value) return false;
    }
    if (text_count == 0) return true;
    WordPair change = {};
    const uint64_t* copy = copies;
    for (const Text* text = texts; text != texts + text_count; copy += text++->words) {
      for (uint64_t i = 0; i < text->words / 2; ++i) {
        WordPair pair;
        if (!TryLoad(text->address + i * sizeof pair, pair)) return false;
        change |= pair ^ reinterpret_cast<const WordPair*>(copy)[i];
      }
      const uint64_t last = text->words - 1;
      if (last % 2 == 0 && (!TryLoad(text->address + last * sizeof last, now) || now != copy[last]))
        return false;
    }
    return (change[0] | change[1]) == 0;
  }

  uint32_t TopOffset() const {
    uint64_t position = 0;
    if (!TryLoad(top_position, position)) return sent_offset;
    return cairn_python_offset(process.python.layout.minor, static_cast<uint32_t>(position),
                               top_base);
  }

  const Walker* walker;
  uint64_t guard_changes;
  bool is_guarded;
  bool is_complete;
  uint32_t sent_offset;
  uint32_t word_count;
  uint32_t text_count;
  uint64_t text_words;
  uint64_t pages_life;
  Word noted[kMostWords];
  Text texts[kMostTexts];
  uint64_t copies[kMostTextWords];
};

}  // namespace cairn::heap

// NOLINTBEGIN(readability-identifier-naming): memory.h has these names.
CAIRN_READER_INLINE __u64 cairn_reading_read(cairn_reading* walk, __u64 address, __u64 mask,
                                             int may_change) {
  return static_cast<cairn::heap::FrameSender::Reader*>(walk)->ReadWord(address, mask,
                                                                        may_change != 0);
}

CAIRN_READER_INLINE void cairn_reading_copy(cairn_reading* walk, void* to, __u64 bytes,
                                            __u64 address) {
  static_cast<cairn::heap::FrameSender::Reader*>(walk)->ReadText(to, bytes, address);
}

CAIRN_READER_INLINE __u64 cairn_reading_frame_start(cairn_reading* walk, __u32 depth) {
  return static_cast<cairn::heap::FrameSender::Reader*>(walk)->walker->StartAt(depth);
}
// NOLINTEND(readability-identifier-naming)

namespace cairn::heap {

void AcceptInterpreter(const InterpreterOffer& offer, uint32_t generation) {
  const InterpreterOffer* known = g_interpreter;
  if (offer.code_end == 0) {
    g_interpreter = nullptr;
  } else if (known == nullptr || std::memcmp(known, &offer, sizeof offer) != 0) {
    // Other threads may still be using the last one.
    auto* copy = static_cast<InterpreterOffer*>(MapZeros(sizeof offer));
    if (copy != nullptr) std::memcpy(copy, &offer, sizeof offer);
    g_interpreter = copy;
  }
  g_interpreter_generation = generation;
  g_always_waits = offer.always_waits != 0;
}

void FrameSender::Forget() {
  read_for_ = nullptr;
  if (reader_ == nullptr) return;
  ++reader_->losses;
  reader_->guard_changes = 0;
}

void FrameSender::SendSection(const __u64* words, uint32_t count, LaneWriter& lane) {
  uint32_t done = 0;
  do {
    const auto piece = static_cast<uint16_t>(std::min(count - done, kMaxRecordWords));
    Record* record = lane.Reserve(piece);
    *record = {.type = RecordType::kSection, .words = piece, .address = done, .bytes = count};
    std::memcpy(record + 1, words + done, piece * sizeof *words);
    done += piece;
  } while (done < count);
  has_sent_ = count > 0;
  if (!has_sent_) read_for_ = nullptr;
}

void FrameSender::Send(const InterpreterOffer& offer, const NativeStack& native, uint64_t changes,
                       LaneWriter& lane) {
  // The list of all threads' states can change as it is read, so Python is asked for this one's.
  const uint64_t thread = offer.find_own_thread != 0 ? At<uint64_t()>(offer.find_own_thread)() : 0;
  if (thread == 0 && offer.find_own_thread != 0) return SendNone(lane);
  if (g_has_masking_handler.load(std::memory_order_relaxed) && reader_ != nullptr &&
      reader_->is_guarded == AreFaultsBlocked()) [[unlikely]] {
    reader_->guard_changes = 0;
  }
  if (read_for_ != &offer || thread != thread_ || !reader_->IsUnchanged())
    return Read(offer, native, thread, changes, lane);
  if (reader_->top_position == 0 || reader_->TopOffset() == reader_->sent_offset) return;
  reader_->sent_offset = reader_->TopOffset();
  *lane.Reserve(0) = {.type = RecordType::kSectionStep, .bytes = reader_->sent_offset};
}

__attribute__((noinline)) void FrameSender::Read(const InterpreterOffer& offer,
                                                 const NativeStack& native, uint64_t thread,
                                                 uint64_t changes, LaneWriter& lane) {
  constexpr uint64_t kChangesBetweenNamings = 10'000;
  read_for_ = nullptr;
  if (reader_ == nullptr) reader_ = static_cast<Reader*>(MapZeros(sizeof(Reader)));
  if (reader_ == nullptr) return;
  // Any earlier, a sanitizer's own sigaction might not be ready.
  InstallFaultGuard();
  Reader& reader = *reader_;
  reader.process = offer.process;
  reader.thread_pointer = pthread_self();
  reader.hint = thread_ = thread;
  reader.is_hint_live = 1;
  reader.wants_name = has_name_ && changes >= next_naming_ ? 1 : 0;
  reader.is_first_thread = has_name_ ? 0 : 1;
  reader.walker = native.walker;
  if (offer.process.language == CAIRN_V8) {
    const StackReader& stack = native.walker->stack();
    reader.native_frames = native.was_walked ? native.walker->length() : 0;
    reader.stack_start = native.sp;
    reader.stack_end = stack.Owns(native.sp) ? stack.top() : native.sp;
  }
  reader.room = CAIRN_READING_MOST_WORDS;
  const bool are_all_releases_seen = offer.process.language == CAIRN_PYTHON &&
                                     g_session->sample_interval == 0 && KeepsObjectsInMalloc(offer);
  reader.code_life = are_all_releases_seen ? g_code_watch.life() : 0;
  reader.word_count = reader.text_count = reader.text_words = 0;
  if (reader.guard_changes != g_guard_changes.load(std::memory_order_relaxed)) reader.CheckGuard();
  reader.is_complete = reader.is_guarded;
  reader.window_words = 0;
  reader.pages_life = g_readable_pages.life();
  const uint32_t words = cairn_read_thread(&reader);
  SendSection(reader.words, words, lane);
  if (reader.found_thread == 0) return;
  if (reader.wants_name != 0) next_naming_ = changes + kChangesBetweenNamings;
  if (!reader.is_complete) return;
  // The innermost frame moves on all the time, which takes no new reading.
  const auto end = reader.noted + reader.word_count;
  if (const auto top =
          std::ranges::find(reader.noted, end, reader.top_position, &Reader::Word::address);
      top != end) {
    top->mask = top->value = 0;
    reader.sent_offset = reader.TopOffset();
  }
  read_for_ = &offer;
}

}  // namespace cairn::heap
