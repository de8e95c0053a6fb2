#include "ingest/change_watch.h"

#include <algorithm>

namespace cairn {
namespace {

// It is System V memory, or the process had it elsewhere and so could move it.
bool CanArriveWithoutEvent(const MapRecord& listed, const CodeSnapshot& known) {
  return listed.path.starts_with("/SYSV") ||
         std::ranges::any_of(known.mappings(), [&](const BinaryMapping& source) {
           return source.inode == listed.inode &&
                  (listed.inode != 0 || source.module->is_generated());
         });
}

}  // namespace

// In a container or on an overlay, /proc can give another path or inode than the event did.
bool IsSameFile(const MapRecord& listed, const BinaryMapping& known) {
  return known.inode == listed.inode ||
         known.module->identity().FileName() == listed.Identity().FileName();
}

// To lose a binary's code changes the kernel's count of code, unless new code makes up for it, and
// that sends an event. The count is far cheaper to read than the list.
bool ChangeWatch::NeedsList(uint32_t pid, Nanoseconds time, const ProcessCode& code,
                            Processes& processes) {
  constexpr Nanoseconds kMostCredit = kSecond;
  if (time < listed_at_ || paid_until_ > Now() + kMostCredit) return false;
  if (time >= next_routine_list_ || has_unloaded_binary_ || code.last_change() > listed_at_)
    return true;
  if (time < counted_at_) return false;
  counted_at_ = Now();
  return processes.CountCodeBytes(pid) != code_bytes_;
}

void ChangeWatch::StartList(uint32_t pid, Processes& processes) {
  cpu_at_start_ = Now(CLOCK_THREAD_CPUTIME_ID);
  listed_at_ = Now();
  code_bytes_ = processes.CountCodeBytes(pid);
}

void ChangeWatch::EndList() {
  constexpr uint64_t kPriceOverCost = 100;
  constexpr Nanoseconds kShortestRoutine = 100 * kMillisecond;
  const Nanoseconds price = (Now(CLOCK_THREAD_CPUTIME_ID) - cpu_at_start_) * kPriceOverCost;
  paid_until_ = std::max(paid_until_, listed_at_) + price;
  // Routine lists use at most half of the time, so that credit builds up for the urgent ones.
  next_routine_list_ = listed_at_ + std::max(kShortestRoutine, 2 * price);
}

std::vector<ProcessRange> ChangeWatch::Compare(std::span<const MapRecord> listed,
                                               const CodeSnapshot& known) {
  std::vector<ProcessRange> replaced;
  has_unloaded_binary_ = false;
  for (const BinaryMapping& binary : known.mappings()) {
    // Generated code is checked by its bytes, and Wine keeps an image in anonymous memory.
    if (binary.module->is_generated() || binary.module->pe_image() != nullptr) continue;
    bool is_listed = false;
    for (auto line = std::ranges::upper_bound(listed, binary.range.start, {},
                                              [](const MapRecord& any) { return any.range.end; });
         line != listed.end() && line->range.Overlaps(binary.range); ++line) {
      const bool is_same = IsSameFile(*line, binary);
      is_listed |= is_same;
      if (!is_same && CanArriveWithoutEvent(*line, known))
        replaced.push_back(line->range.Within(binary.range));
    }
    has_unloaded_binary_ |= !is_listed;
  }
  return replaced;
}

}  // namespace cairn
