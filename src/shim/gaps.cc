#include "shim/gaps.h"

#include <sys/auxv.h>

#include <cstring>

#include "shim/process.h"
#include "shim/system.h"

namespace cairn::heap {

void NoteGap(Gaps& gaps, Gap gap, const char* subject) {
  if (subject == nullptr || *subject == 0) subject = At<const char>(getauxval(AT_EXECFN));
  if (subject == nullptr) subject = "";
  for (const char* at = subject; *at != 0; ++at) {
    if (*at == '/') subject = at + 1;
  }
  // A build may start thousands of programs that all have one gap, which must not hide the others.
  constexpr uint32_t kMostOfOneKind = 8;
  uint32_t alike = 0;
  for (const Gaps::Entry& entry : gaps.entries) {
    if (entry.gap != gap) continue;
    if (++alike == kMostOfOneKind ||
        std::strncmp(entry.subject, subject, sizeof entry.subject) == 0) {
      return;
    }
  }
  if (gaps.count >= Gaps::kKept) return;
  const uint32_t index = gaps.count++;
  if (index >= Gaps::kKept) return;
  Gaps::Entry& entry = gaps.entries[index];
  std::memcpy(entry.subject, subject, strnlen(subject, sizeof entry.subject));
  entry.gap = gap;
}

void NoteGap(Gap gap, const char* subject) {
  if (g_session != nullptr) NoteGap(g_session->gaps, gap, subject);
}

}  // namespace cairn::heap
