#include "shim/python.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>

#include "runtimes/python/reader.h"
#include "shim/code_watch.h"
#include "shim/fault_guard.h"
#include "shim/process.h"
#include "shim/python_allocator.h"
#include "shim/readable_pages.h"

namespace cairn::heap {

// Any pointer that it meets may be wild. It asks the kernel about each new page, since a thread may
// have the signals of faults blocked. It also guards each load, since the page may have gone since.
struct PythonSender::Reader : cairn_python_walk {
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

  __u64 ReadWord(uint64_t address, uint64_t mask, bool may_change) {
    uint64_t value = 0;
    if (address % sizeof address != 0 || !g_readable_pages.Has(address) || !TryLoad(address, value))
      return Fail(), 0;
    value &= mask;
    if (IsWatched()) return g_code_watch.Watch(describing), value;
    if (!may_change) return value;
    is_complete &= word_count < kMostWords;
    if (is_complete) noted[word_count++] = {address, mask, value};
    return value;
  }

  // A text that does not start at a whole word is no sound object's.
  void ReadText(void* to, uint64_t bytes, uint64_t address) {
    if (address % sizeof address != 0) return Fail();
    for (uint64_t at = address; at - address < bytes; at = cairn_reader_next_page(at)) {
      if (!g_readable_pages.Has(at)) return Fail();
    }
    auto* text = static_cast<__u64*>(to);
    const uint64_t count = (bytes + sizeof address - 1) / sizeof address;
    for (uint64_t i = 0, word = 0; i < count; text[i++] = word) {
      if (!TryLoad(address + i * sizeof word, word)) return Fail();
    }
    if (!IsWatched()) NoteText(address, text, count);
    std::memset(static_cast<char*>(to) + bytes, 0, count * sizeof address - bytes);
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
    return cairn_python_offset(process.layout.minor, static_cast<uint32_t>(position), top_base);
  }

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

// NOLINTBEGIN(readability-identifier-naming): objects.h has these names.
CAIRN_READER_INLINE __u64 cairn_python_read(cairn_python_walk* walk, __u64 address, __u64 mask,
                                            int may_change) {
  return static_cast<cairn::heap::PythonSender::Reader*>(walk)->ReadWord(address, mask,
                                                                         may_change != 0);
}

CAIRN_READER_INLINE void cairn_python_copy(cairn_python_walk* walk, void* to, __u64 bytes,
                                           __u64 address) {
  static_cast<cairn::heap::PythonSender::Reader*>(walk)->ReadText(to, bytes, address);
}
// NOLINTEND(readability-identifier-naming)

namespace cairn::heap {

void AcceptPython(const PythonOffer& offer, uint32_t generation) {
  const PythonOffer* known = g_python;
  if (offer.code_end == 0) {
    g_python = nullptr;
  } else if (known == nullptr || std::memcmp(known, &offer, sizeof offer) != 0) {
    // Other threads may still be using the last one.
    auto* copy = static_cast<PythonOffer*>(MapZeros(sizeof offer));
    if (copy != nullptr) std::memcpy(copy, &offer, sizeof offer);
    g_python = copy;
  }
  g_python_generation = generation;
}

void PythonSender::Forget() {
  read_for_ = nullptr;
  if (reader_ != nullptr) ++reader_->losses;
}

void PythonSender::SendSection(const __u64* words, uint32_t count, LaneWriter& lane) {
  uint32_t done = 0;
  do {
    const auto piece = static_cast<uint16_t>(std::min(count - done, kMaxRecordWords));
    Record* record = lane.Reserve(piece);
    *record = {.type = RecordType::kPython, .words = piece, .address = done, .bytes = count};
    std::memcpy(record + 1, words + done, piece * sizeof *words);
    done += piece;
  } while (done < count);
  has_sent_ = count > 0;
  if (!has_sent_) read_for_ = nullptr;
}

void PythonSender::Send(const PythonOffer& python, uint64_t changes, LaneWriter& lane) {
  // The list of all threads' states can change as it is read, so Python is asked for this one's.
  const uint64_t thread =
      python.find_own_thread != 0 ? At<uint64_t()>(python.find_own_thread)() : 0;
  if (thread == 0 && python.find_own_thread != 0) return SendNone(lane);
  if (read_for_ != &python || thread != thread_ || !reader_->IsUnchanged())
    return Read(python, thread, changes, lane);
  if (reader_->top_position == 0 || reader_->TopOffset() == reader_->sent_offset) return;
  reader_->sent_offset = reader_->TopOffset();
  *lane.Reserve(0) = {.type = RecordType::kPythonStep, .bytes = reader_->sent_offset};
}

__attribute__((noinline)) void PythonSender::Read(const PythonOffer& python, uint64_t thread,
                                                  uint64_t changes, LaneWriter& lane) {
  constexpr uint64_t kChangesBetweenNamings = 10'000;
  read_for_ = nullptr;
  if (reader_ == nullptr) reader_ = static_cast<Reader*>(MapZeros(sizeof(Reader)));
  if (reader_ == nullptr) return;
  // Any earlier, a sanitizer's own sigaction might not be ready.
  InstallFaultGuard();
  Reader& reader = *reader_;
  reader.process = python.process;
  reader.thread_pointer = pthread_self();
  reader.hint = thread_ = thread;
  reader.is_hint_live = 1;
  reader.wants_name = has_name_ && changes >= next_naming_ ? 1 : 0;
  reader.room = CAIRN_PYTHON_MOST_WORDS;
  const bool are_all_releases_seen =
      g_session->sample_interval == 0 && KeepsObjectsInMalloc(python);
  reader.code_life = are_all_releases_seen ? g_code_watch.life() : 0;
  reader.word_count = reader.text_count = reader.text_words = 0;
  reader.is_complete = true;
  reader.pages_life = g_readable_pages.life();
  const uint32_t words = cairn_python_read_thread(&reader);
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
  read_for_ = &python;
}

}  // namespace cairn::heap
