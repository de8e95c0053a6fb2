#pragma once

#include "formats/perf/script_lines.h"
#include "formats/text_input.h"

namespace cairn::perf {

// `perf script` text whose -F left out the time, and also the thread or the event. No word then
// marks a sample's line, so only perf's padding and blank lines tell it from other text.
class BareScript {
 public:
  // Absent unless the text starts in that way.
  static std::optional<BareScript> Recognize(Bytes text);

  // A thread's name can look like an event or an ID. This learns which columns every line has.
  void Survey(Bytes text);
  // The sample that starts on the line that `lines` has just given. It must be given every line.
  std::optional<SampleLine> SampleAt(const TextLines& lines);
  // Whether that line is a frame that no sample's line precedes, as with `-F ip,sym`.
  bool starts_lone_chain() const { return starts_lone_chain_; }

 private:
  enum class Layout : uint8_t { kChains, kNamedLines, kNamelessLines };

  explicit BareScript(Layout layout) : layout_(layout) {}

  Layout layout_;
  BareColumns columns_;
  bool in_sample_ = false;  // A sample with a chain has begun, and no blank line has ended it.
  bool starts_lone_chain_ = false;
};

}  // namespace cairn::perf
