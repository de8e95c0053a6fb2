#include "agent/delivery/courier.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "profile/reader.h"

namespace cairn {
namespace {

// Pyroscope takes 16,000 samples and 4 MB in a profile, but never a request that is over its burst
// of 2 MB. A server with a lower limit says 413.
constexpr size_t kMostRequestRows = 10'000;
constexpr size_t kMostRequestBytes = 1 << 20;
constexpr size_t kLeastRequestBytes = 4 << 10;
constexpr int kTooLarge = 413;

constexpr uint64_t kMostQueuedBytes = 16 << 20;  // Of the segments that are in no store.
constexpr Nanoseconds kFirstBackOff = 500 * kMillisecond;
constexpr Nanoseconds kLongestBackOff = 30 * kSecond;
// As the agent ends, it starts no request after the first of these without progress. It cuts one
// short only after the second, since the server may have taken it.
constexpr Nanoseconds kClosingPatience = 5 * kSecond;
constexpr Nanoseconds kClosingTime = 25 * kSecond;

uint64_t HeldBytesOf(const Parcel& parcel) { return parcel.content ? parcel.content->size() : 0; }

std::string DescribeAnswer(const HttpAnswer& answer, const std::string& words) {
  constexpr size_t kMostShownBytes = 1000;
  const std::string shown(absl::StripAsciiWhitespace(words.substr(0, kMostShownBytes)));
  if (answer.status == 0) return shown;
  return fmt::format("HTTP {}{}{}", answer.status, shown.empty() ? "" : ": ", shown);
}

}  // namespace

Shipment OpenParcel(const Parcel& parcel, const std::string& store) {
  return Shipment(parcel.content ? ReadCairnFile(AsBytes(*parcel.content))
                                 : ReadCairnFiles({store + "/" + parcel.segment.Path()}));
}

Courier::Courier(const ServerOptions& server, const AgentOptions& options, ServerStatus& status,
                 uint64_t next_segment)
    : options_(options),
      protocol_(server.kind == ServerOptions::Kind::kOtlp ? OtlpProtocol() : PyroscopeProtocol()),
      status_(status),
      client_(server, protocol_.path, options.delivery),
      bookmark_(options.store, client_.url(), next_segment),
      first_undelivered_(bookmark_.get().segment),
      most_request_bytes_(kMostRequestBytes) {
  status.name = protocol_.name;
  thread_ = std::thread([this] { Run(); });
}

Courier::~Courier() {
  // Without a Close, the agent has failed to start.
  if (const std::lock_guard lock(mutex_); deadline_ == kEndOfTime) deadline_ = last_deadline_ = 0;
  changed_.notify_one();
  thread_.join();
  if (deadline_ != 0) ReportUndelivered();
}

void Courier::Add(Parcel parcel) {
  const std::lock_guard lock(mutex_);
  queued_time_ += parcel.segment.span.duration;
  queued_bytes_ += HeldBytesOf(parcel);
  queue_.push_back(std::move(parcel));
  status_.waiting_segments = queue_.size();
  changed_.notify_one();
}

void Courier::Close() {
  const std::lock_guard lock(mutex_);
  last_deadline_ = Now() + kClosingTime;
  deadline_ = Now() + kClosingPatience;
  changed_.notify_one();
}

void Courier::Report(const std::string& text) const {
  options_.log(fmt::format("{}: {}", client_.url(), text));
}

void Courier::ReportUndelivered() {
  uint64_t dropped = 0;
  for (const Fate fate : {Fate::kRefused, Fate::kQueueFull, Fate::kUnreadable})
    dropped += status_.samples.at(static_cast<size_t>(fate));
  size_t stored = 0;
  const bool is_saved = bookmark_.IsSaved();
  for (const Parcel& parcel : queue_) {
    const bool stays = is_saved && !parcel.content &&
                       OpenRegularFile(options_.store + "/" + parcel.segment.Path());
    stored += stays ? 1 : 0;
    if (stays) continue;
    const bool is_open = open_ && &parcel == &queue_.front();
    dropped += is_open ? CountSamples(UnsentRows()) : parcel.samples;
  }
  if (dropped > 0) Report(fmt::format("dropped {} in all", Counted(dropped, "sample")));
  if (stored > 0) Report(fmt::format("the next agent will deliver {}", Counted(stored, "segment")));
}

bool Courier::IsOverfull() const {
  return queue_.size() > 1 &&
         (queued_time_ > options_.delivery.queue || queued_bytes_ > kMostQueuedBytes);
}

bool Courier::AwaitWork() {
  for (std::unique_lock lock(mutex_);;) {
    const Nanoseconds now = Now();
    const bool is_closed = deadline_ != kEndOfTime;
    // There is no time left for a long rest, unless the server has asked for it.
    if (is_closed && !is_told_to_wait_)
      next_attempt_ = std::min(next_attempt_, now + kFirstBackOff);
    if (now >= deadline_ || (is_closed && (queue_.empty() || next_attempt_ >= deadline_)))
      return false;
    if (IsOverfull() || (!queue_.empty() && now >= next_attempt_)) return true;
    if (queue_.empty()) {
      changed_.wait(lock);
    } else {
      changed_.wait_for(lock, std::chrono::nanoseconds(next_attempt_ - now));
    }
  }
}

void Courier::Run() {
  while (AwaitWork()) {
    std::unique_lock lock(mutex_);
    const Parcel parcel = queue_.front();
    const bool is_overfull = IsOverfull();
    lock.unlock();
    if (!bookmark_.IsSaved())
      Report(
          "cannot note in the store what was delivered, so the next agent may repeat or skip it");
    if (is_overfull) {
      Report("the queue is full, so its oldest samples are dropped");
      Drop(parcel, Fate::kQueueFull);
    } else if (!open_ && !TryOpen(parcel)) {
      Drop(parcel, Fate::kUnreadable);
    } else if (!UnsentRows().empty()) {
      SendNext();
    } else {
      FinishParcel();
    }
  }
}

std::span<const Shipment::Row> Courier::UnsentRows() const {
  return std::span(open_.value().rows()).subspan(bookmark_.get().rows);
}

bool Courier::TryOpen(const Parcel& parcel) {
  if (bookmark_.get().segment != parcel.segment.number) bookmark_.Set({parcel.segment.number});
  try {
    open_ = OpenParcel(parcel, options_.store);
  } catch (const Error& error) {
    Report(fmt::format("a segment is dropped: {}", error.what()));
  }
  if (open_ && bookmark_.get().rows > open_->rows().size())
    bookmark_.Set({parcel.segment.number, open_->rows().size()});
  return open_.has_value();
}

void Courier::Drop(const Parcel& parcel, Fate fate) {
  // One that an earlier agent left may be partly delivered, or not counted yet.
  const bool knows_rest = parcel.samples > 0 && bookmark_.get().rows == 0;
  if (!open_ && !knows_rest && fate != Fate::kUnreadable) TryOpen(parcel);
  status_.samples.at(static_cast<size_t>(fate)) +=
      open_ ? CountSamples(UnsentRows()) : parcel.samples;
  FinishParcel();
}

void Courier::FinishParcel() {
  open_.reset();
  // A server's limit may have been lifted.
  most_request_bytes_ = std::min(2 * most_request_bytes_, kMostRequestBytes);
  std::unique_lock lock(mutex_);
  const Parcel done = std::move(queue_.front());
  queue_.pop_front();
  queued_time_ -= done.segment.span.duration;
  queued_bytes_ -= HeldBytesOf(done);
  status_.waiting_segments = queue_.size();
  lock.unlock();
  bookmark_.Set({done.segment.number + 1});
}

void Courier::SendNext() {
  Load load{*open_, UnsentRows(), bookmark_.get().requests, options_.delivery};
  load.rows = load.rows.first(std::min(load.rows.size(), kMostRequestRows));
  Payload payload = protocol_.encode(load);
  while (payload.unpacked_bytes > most_request_bytes_ && load.rows.size() > 1) {
    load.rows = load.rows.first(load.rows.size() / 2);
    payload = protocol_.encode(load);
  }
  const HttpAnswer answer =
      client_.Post(protocol_.headers, payload.body, [&] { return Now() >= last_deadline_; });
  ++status_.requests;
  if (!answer.succeeded()) ++status_.failed_requests;
  if (answer.status == 0 || protocol_.asks_for_retry(answer.status)) return BackOff(answer);
  if (answer.status == kTooLarge && load.rows.size() > 1 &&
      payload.unpacked_bytes > kLeastRequestBytes) {
    Report("the server wants smaller requests");
    most_request_bytes_ = payload.unpacked_bytes / 2;
    return;
  }
  if (std::exchange(back_off_, 0) != 0) Report("the server answers again");
  const std::string words = DescribeAnswer(answer, protocol_.words_of(answer));
  if (!answer.succeeded()) {
    Report("samples are refused, and dropped: " + words);
    return Settle(load.rows, Fate::kRefused);
  }
  status_.sent_bytes += payload.body.size();
  if (!protocol_.is_partial(answer)) return Settle(load.rows, Fate::kDelivered);
  Report("some samples are refused: " + words);
  Settle(load.rows, Fate::kPartlyRefused);
}

void Courier::Settle(std::span<const Shipment::Row> rows, Fate fate) {
  const auto [segment, done, requests] = bookmark_.get();
  bookmark_.Set({segment, done + rows.size(), requests + 1});
  status_.samples.at(static_cast<size_t>(fate)) += CountSamples(rows);
  if (const std::lock_guard lock(mutex_); deadline_ != kEndOfTime)
    deadline_ = std::min(Now() + kClosingPatience, last_deadline_.load());
}

// The rest is partly random, so that a fleet does not come back all at once.
void Courier::BackOff(const HttpAnswer& answer) {
  if (const std::lock_guard lock(mutex_); answer.has_timed_out && deadline_ != kEndOfTime)
    deadline_ = std::min(deadline_, Now());
  // curl's words have times in them, and would be a new line at each attempt.
  if (back_off_ == 0 || answer.status != 0)
    Report("will try again: " + DescribeAnswer(answer, protocol_.words_of(answer)));
  back_off_ = std::clamp(2 * back_off_, kFirstBackOff, kLongestBackOff);
  is_told_to_wait_ = answer.retry_after > 0;
  const Nanoseconds least = is_told_to_wait_ ? answer.retry_after : back_off_ / 2;
  next_attempt_ = Now() + std::uniform_int_distribution(least, least + back_off_ / 2)(random_);
}

}  // namespace cairn
