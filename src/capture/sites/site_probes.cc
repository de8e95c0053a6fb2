#include "capture/sites/site_probes.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include <atomic>
#include <map>

#include "base/error.h"
#include "base/parallel.h"
#include "capture/bpf/protocol.h"
#include "capture/heap/probe_links.h"
#include "capture/perf_event.h"
#include "capture/sites/probed_binary.h"

namespace cairn {
namespace {

// The order of attaching. Ends come first, so that nothing is seen to begin and then not to end.
enum class Turn : uint8_t { kHelpful, kEnding, kBeginning };

Turn TurnOf(Site::Role role) {
  using enum Site::Role;
  // The kernel cannot probe every instruction, and a call only loses its end without these.
  if (role == kJump || role == kReturnSite || role == kUnwinding) return Turn::kHelpful;
  const bool ends = role == kReturn || role == kDone || role == kSpanEnd || role == kResume;
  return ends ? Turn::kEnding : Turn::kBeginning;
}

}  // namespace

size_t TextRoomAt(const Site& site) {
  const auto texts = std::ranges::count_if(
      site.values, [](const SiteValue& value) { return value.place.text != CAIRN_NO_TEXT; });
  return (CAIRN_MAX_PAYLOAD_BYTES - sizeof(cairn_site_firing)) / std::max<size_t>(texts, 1);
}

SiteProbes::SiteProbes(TraceContext& context, Handler handle)
    : context_(context), handle_(std::move(handle)), in_bulk_(CanAttachInBulk()) {}

// Closing a link waits for the kernel's readers, and those waits can overlap.
SiteProbes::~SiteProbes() {
  constexpr size_t kMostThreads = 16;
  std::atomic<size_t> next = 0;
  RunOnThreads(std::clamp<size_t>(links_.size(), 1, kMostThreads), [&](size_t /*worker*/) {
    for (size_t index = 0; (index = next++) < links_.size();) links_[index] = {};
  });
}

size_t SiteProbes::AddChannel(Probe probe) {
  const size_t channel = probe_indexes_.size();
  probe_indexes_.push_back(0);
  probe.kernel_stack = false;
  probe.hook = Hook::kSite;
  probe.attaches_in_bulk = in_bulk_;
  probe.cheaper_choice = "probe something that happens less often";
  probe.on_site_map = [this](int map) { site_map_ = map; };
  probe.on_loaded = [this, channel](int program, uint16_t index) {
    program_ = program;
    probe_indexes_[channel] = index;
  };
  probe.handle = [this](const RawEvent& event) {
    const SiteFiring firing(event);
    const Added& added = sites_.at(firing.site);
    handle_(added.site, added.owner, firing);
  };
  context_.probes.push_back(std::move(probe));
  return channel;
}

bool SiteProbes::Add(Site site, size_t channel, size_t owner) {
  constexpr size_t kMostSites = 30'000;
  if (sites_.size() == kMostSites) return false;
  sites_.push_back({std::move(site), channel, owner});
  return true;
}

void SiteProbes::Describe(uint32_t number) const {
  const Site& site = sites_[number].site;
  cairn_site description{.text_room = static_cast<uint32_t>(TextRoomAt(site))};
  for (const SiteValue& value : site.values) description.values[description.count++] = value.place;
  if (bpf_map_update_elem(site_map_, &number, &description, BPF_ANY) != 0)
    FailWithErrno("cannot describe a probe to the kernel");
}

void SiteProbes::Attach() {
  if (program_ < 0) return;
  // A helpful one is in a group of its own, where its refusal harms no other.
  std::map<std::tuple<Turn, const ProbedBinary*, size_t>, ProbeGroup> groups;
  for (size_t number = std::exchange(attached_, sites_.size()); number < attached_; ++number) {
    const auto& [site, channel, owner] = sites_[number];
    const std::optional<FileOffset> offset = site.binary->OffsetOf(site.address);
    if (!offset) continue;
    if (!site.values.empty()) Describe(number);
    const Turn turn = TurnOf(site.role);
    ProbeGroup& group = groups[{turn, site.binary.get(), turn == Turn::kHelpful ? number : 0}];
    group.offsets.push_back(offset->value);
    const auto counter =
        site.semaphore.value != 0 ? site.binary->OffsetOf(site.semaphore) : std::nullopt;
    group.counter_offsets.push_back(counter.value_or(FileOffset()).value);
    group.cookies.push_back(probe_indexes_[channel] |
                            (site.values.empty() ? 0 : CAIRN_SITE_HAS_VALUES) |
                            (site.is_in_go ? CAIRN_SITE_IN_GO : 0) | number << CAIRN_SITE_SHIFT);
  }
  for (auto& [key, group] : groups) {
    const auto& [turn, binary, number] = key;
    group.binary = FileDescriptor(fcntl(binary->file.get(), F_DUPFD_CLOEXEC, 0));
    std::vector<FileDescriptor> links = AttachProbes(program_, group, kEveryProcess, in_bulk_);
    if (links.empty() && turn != Turn::kHelpful)
      FailWithErrno("cannot put probes into {}", binary->image->path());
    std::ranges::move(links, std::back_inserter(links_));
    group.binary = {};
  }
}

}  // namespace cairn
