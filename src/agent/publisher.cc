#include "agent/publisher.h"

#include "agent/labels.h"
#include "base/error.h"
#include "base/text.h"
#include "profile/writer.h"

namespace cairn {

Publisher::Publisher(const AgentOptions& options, AgentStatus& status)
    : options_(options), status_(status) {
  if (!options.store.empty()) {
    store_.emplace(options.store, options.store_bytes);
    if (!store_->entries().empty()) next_number_ = store_->entries().back().segment.number + 1;
    status.store_bytes = store_->bytes();
  }
  for (const ServerOptions& server : options.servers) {
    couriers_.emplace_back(server, options, status.servers.emplace_back(), next_number_);
  }
  if (!store_ || couriers_.empty()) return;
  for (size_t i = 0; i < couriers_.size(); ++i) {
    status.servers[i].waiting_segments = std::ranges::count_if(
        store_->entries(), [&](const auto& entry) { return couriers_[i].Lacks(entry.segment); });
  }
  worker_.Post([this] { QueueUndelivered(); });
}

// Their samples are counted now, since the store may turn over before the server is back.
void Publisher::QueueUndelivered() {
  std::vector<Parcel> parcels;
  for (const StoreWriter::Entry& entry : store_->entries()) {
    const auto lacks_it = [&](const Courier& courier) { return courier.Lacks(entry.segment); };
    if (std::ranges::none_of(couriers_, lacks_it)) continue;
    Parcel& parcel = parcels.emplace_back(Parcel{entry.segment});
    try {
      if (!is_finishing_) parcel.samples = CountSamples(OpenParcel(parcel, options_.store).rows());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the courier will say why.
    }
  }
  for (Courier& courier : couriers_) {
    for (const Parcel& parcel : parcels) {
      if (courier.Lacks(parcel.segment)) courier.Add(parcel);
    }
  }
}

void Publisher::Add(Slice slice) {
  constexpr size_t kMostWaiting = 64;
  status_.samples += slice.cpu_samples;
  status_.off_cpu_samples += slice.off_cpu_samples;
  status_.stacks += slice.stacks;
  status_.broken_stacks += slice.broken_stacks;
  status_.lost += slice.lost_samples + losses::Total(slice.builder.profile());
  if (worker_.CountUnfinished() >= kMostWaiting) {
    status_.unsealed_samples += slice.cpu_samples + slice.off_cpu_samples;
    return options_.log("the disk does not answer, so samples are dropped");
  }
  worker_.Post([this, posted = std::move(slice)]() mutable { Publish(std::move(posted)); });
}

bool Publisher::TryStore(const StoredSegment& segment, Bytes content) {
  try {
    store_->Add(segment, content);
    if (std::exchange(is_store_failing_, false)) options_.log("the store takes segments again");
    if (store_->bytes() > options_.store_bytes)
      options_.log("one segment is larger than --store-size, so the store holds only the newest");
  } catch (const Error& error) {
    if (!std::exchange(is_store_failing_, true))
      options_.log(fmt::format("segments are not stored: {}", error.what()));
  }
  status_.store_bytes = store_->bytes();
  return !is_store_failing_;
}

void Publisher::Publish(Slice slice) {
  NotePods(slice.containers, options_.pod_logs, slice.builder);
  const Profile& profile = slice.builder.profile();
  Parcel parcel{StoredSegment::Covering({facts::Number(profile, facts::kStarted).value(),
                                         facts::Number(profile, facts::kDuration).value()},
                                        next_number_++),
                slice.cpu_samples + slice.off_cpu_samples};
  auto content = std::make_shared<std::string>();
  ProfileWriter::WriteAll(slice.builder, [&](Bytes bytes) { *content += AsText(bytes); });
  if (!store_ || !TryStore(parcel.segment, AsBytes(*content))) {
    if (store_) status_.unstored_samples += parcel.samples;
    content->shrink_to_fit();
    parcel.content = std::move(content);
  }
  for (Courier& courier : couriers_) courier.Add(parcel);
  ++status_.segments;
}

void Publisher::Finish() {
  is_finishing_ = true;
  worker_.AwaitAll();
  for (Courier& courier : couriers_) courier.Close();
  couriers_.clear();
  if (const uint64_t count = status_.unstored_samples + status_.unsealed_samples; count > 0)
    options_.log(fmt::format("{} could not be stored", Counted(count, "sample")));
}

}  // namespace cairn
