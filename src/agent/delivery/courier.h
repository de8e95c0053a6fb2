#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "agent/delivery/bookmark.h"
#include "agent/delivery/protocol.h"
#include "agent/status.h"
#include "formats/store.h"

namespace cairn {

// A segment that waits for a server.
struct Parcel {
  StoredSegment segment;
  uint64_t samples = 0;
  std::shared_ptr<const std::string> content;  // Null if it is in the store.
};

// Throws an Error if it is gone or damaged.
Shipment OpenParcel(const Parcel& parcel, const std::string& store);

// Delivers segments to one server, in order, on a thread of its own. It goes on to the next request
// only when the server has taken or refused the last, so each sample is sent until then and never
// after. When the queue is full, the oldest go.
class Courier {
 public:
  // Throws an Error if the server's settings are unusable. The arguments must outlive it.
  Courier(const ServerOptions& server, const AgentOptions& options, ServerStatus& status,
          uint64_t next_segment);
  // Waits for the thread, and says what was not delivered.
  ~Courier();

  // Whether the server lacked any of it when this was made.
  bool Lacks(const StoredSegment& segment) const { return segment.number >= first_undelivered_; }
  // It never waits for the server.
  void Add(Parcel parcel);
  // No more will come. The thread ends when all is delivered, or after some seconds.
  void Close();

 private:
  // All of these run on the thread.
  void Run();
  // False once it is time to end.
  bool AwaitWork();
  bool IsOverfull() const;
  bool TryOpen(const Parcel& parcel);
  std::span<const Shipment::Row> UnsentRows() const;
  void SendNext();
  // Moves on past these rows of the open shipment.
  void Settle(std::span<const Shipment::Row> rows, Fate fate);
  void Drop(const Parcel& parcel, Fate fate);
  void FinishParcel();
  void BackOff(const HttpAnswer& answer);
  void Report(const std::string& text) const;
  void ReportUndelivered();

  const AgentOptions& options_;
  const Protocol& protocol_;
  ServerStatus& status_;
  HttpClient client_;
  Bookmark bookmark_;
  const uint64_t first_undelivered_;
  std::optional<Shipment> open_;  // That of the queue's first parcel.
  size_t most_request_bytes_;
  Nanoseconds next_attempt_ = 0;
  Nanoseconds back_off_ = 0;  // Zero unless the last request failed.
  bool is_told_to_wait_ = false;
  std::minstd_rand random_{std::random_device()()};

  std::mutex mutex_;  // For the next four.
  std::deque<Parcel> queue_;
  Nanoseconds queued_time_ = 0;
  uint64_t queued_bytes_ = 0;
  Nanoseconds deadline_ = kEndOfTime;  // For starting a request. It is set once this is closed.
  std::condition_variable changed_;
  std::atomic<Nanoseconds> last_deadline_ = kEndOfTime;
  std::thread thread_;
};

}  // namespace cairn
