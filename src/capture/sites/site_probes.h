#pragma once

#include <deque>

#include "capture/events/tracer.h"
#include "capture/sites/firing.h"

namespace cairn {

// How many bytes each of a site's texts may take, with a final zero.
size_t TextRoomAt(const Site& site);

// Puts probes on sites, and passes their firings on. They go into every process that maps the
// binary, so that a new one has them from its start; BPF discards those that are not recorded. The
// replay thread owns it.
class SiteProbes {
 public:
  // `owner` is the number that the site was added with.
  using Handler = std::function<void(const Site&, size_t owner, const SiteFiring&)>;

  SiteProbes(TraceContext& context, Handler handle);
  ~SiteProbes();

  // The sites of one channel have the same kind of stack, and their losses count alike.
  size_t AddChannel(Probe probe);
  // Returns false if there are too many.
  bool Add(Site site, size_t channel, size_t owner);
  // Attaches those that were added since the last call. Throws an Error if the kernel refuses one
  // that is needed. Without the kernel capture, it does nothing.
  void Attach();

 private:
  struct Added {
    Site site;
    size_t channel = 0;
    size_t owner = 0;
  };

  void Describe(uint32_t number) const;

  TraceContext& context_;
  Handler handle_;
  const bool in_bulk_;
  int program_ = -1;
  int site_map_ = -1;
  std::vector<uint16_t> probe_indexes_;  // By channel.
  std::deque<Added> sites_;
  size_t attached_ = 0;
  std::vector<FileDescriptor> links_;
};

}  // namespace cairn
