#include <fmt/core.h>

#include "formats/etl/context.h"
#include "ingest/heap_events.h"

namespace cairn::etl {
namespace {

bool IsHeapRecord(const Record& record) {
  return record.hook >= Hook::kHeapCreate && record.hook <= Hook::kHeapFree;
}

// Each heap is named by its handle.
class AllocationReader : public EventReader {
 public:
  explicit AllocationReader(Context& context) : context_(context) {}

  bool Prepare(const Record& record) override {
    if (IsHeapRecord(record)) context_.stacks.Expect(record, record.tid);
    return IsHeapRecord(record);
  }

  void Read(const Record& record) override {
    if (!IsHeapRecord(record) || record.hook == Hook::kHeapCreate) return;
    if (!events_) events_.emplace(context_.builder);
    Payload in(record);
    const ThreadId thread = context_.ThreadOf(record, record.tid);
    const HeapEvents::Call call{context_.TimeOf(record), thread,
                                context_.stacks.Intern(record, thread)};
    const HeapEvents::Heap heap{context_.tasks.ProcessOf(thread),
                                events_->NameOf(fmt::format("{:#x}", in.Pointer()))};
    if (record.hook == Hook::kHeapDestroy) return events_->ReleaseAll(heap, call);
    Block& latest = latest_[thread];
    if (record.hook == Hook::kHeapAlloc) {
      const uint64_t bytes = in.Pointer();
      latest = {in.Pointer(), bytes};
      if (latest.address != 0) events_->Allocate(heap, latest.address, bytes, call);
    } else if (record.hook == Hook::kHeapFree) {
      const uint64_t address = in.Pointer();
      events_->Release(heap, address, call);
      if (address == latest.address) latest = {};
    } else {
      const uint64_t address = in.Pointer();
      const uint64_t old_address = in.Pointer();
      const Block block{address, in.Pointer()};
      // A reallocation that moves has already logged an allocation and a release of its own.
      if (address == 0 || (std::exchange(latest, {}) == block && address != old_address)) return;
      events_->Release(heap, old_address, call);
      events_->Allocate(heap, address, block.bytes, call);
    }
  }

 private:
  struct Block {
    uint64_t address = 0;
    uint64_t bytes = 0;

    bool operator==(const Block&) const = default;
  };

  Context& context_;
  std::optional<HeapEvents> events_;
  absl::flat_hash_map<ThreadId, Block> latest_;
};

}  // namespace

std::unique_ptr<EventReader> AllocationEvents(Context& context) {
  return std::make_unique<AllocationReader>(context);
}

}  // namespace cairn::etl
