#pragma once

#include "agent/delivery/courier.h"
#include "agent/slicer.h"
#include "agent/store_writer.h"
#include "machine/workers.h"

namespace cairn {

// Encodes slices as segments, stores them, and queues them for the servers, all on a thread of its
// own. It outlasts the agent's sessions.
class Publisher {
 public:
  // Throws an Error if the store or a server's settings are unusable. The arguments must outlive
  // it.
  Publisher(const AgentOptions& options, AgentStatus& status);

  // It never waits. If the disk has not answered for several slices, this one is dropped.
  void Add(Slice slice);
  // Waits for the store, and for a short while for the servers.
  void Finish();

 private:
  void QueueUndelivered();
  void Publish(Slice slice);
  bool TryStore(const StoredSegment& segment, Bytes content);

  const AgentOptions& options_;
  AgentStatus& status_;
  std::optional<StoreWriter> store_;
  uint64_t next_number_ = 1;
  bool is_store_failing_ = false;
  std::atomic<bool> is_finishing_ = false;
  std::deque<Courier> couriers_;
  Workers worker_{1};
};

}  // namespace cairn
