#include "capture/bpf_ring.h"

#include <linux/bpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "base/error.h"

namespace cairn {
namespace {

template <typename Word>
std::atomic_ref<Word> WordAt(uint8_t* address) {
  return std::atomic_ref(*reinterpret_cast<Word*>(address));
}

// A record that is being written hides older ones behind it, and takes only microseconds.
uint32_t AwaitHeader(uint8_t* address) {
  constexpr int kMostTries = 1000;
  for (int tries = 0;; ++tries, sched_yield()) {
    const uint32_t header = WordAt<uint32_t>(address).load(std::memory_order_acquire);
    if ((header & BPF_RINGBUF_BUSY_BIT) == 0 || tries == kMostTries) return header;
  }
}

}  // namespace

BpfRing::BpfRing(int descriptor, size_t bytes)
    : descriptor_(descriptor),
      consumer_(MappedFile::Shared(descriptor, getpagesize())),
      producer_(MappedFile::Zeros(getpagesize() + bytes)) {
  if (!consumer_) FailWithErrno("cannot map a BPF ring");
  MapUpTo(0);
}

// The kernel maps all the pages that it is asked for at once, and a short recording uses few of
// them. So the rest are mapped only when the first have been filled.
void BpfRing::MapUpTo(uint64_t position) {
  constexpr uint64_t kFirstBytes = 256 << 10;
  const size_t page = getpagesize();
  const size_t all = producer_.bytes().size();
  const size_t end = position < kFirstBytes ? std::min(page + kFirstBytes, all) : all;
  if (end <= mapped_bytes_) return;
  if (mmap(producer_.data() + mapped_bytes_, end - mapped_bytes_, PROT_READ, MAP_SHARED | MAP_FIXED,
           descriptor_, static_cast<off_t>(page + mapped_bytes_)) == MAP_FAILED) {
    FailWithErrno("cannot map a BPF ring");
  }
  mapped_bytes_ = end;
}

void BpfRing::Drain(absl::FunctionRef<bool(Bytes)> visit) {
  constexpr uint64_t kReleasedAtOnce = 256 << 10;
  constexpr uint64_t kFetchedAhead = 2048;
  constexpr uint64_t kCacheLineBytes = 64;
  const auto data = std::span(producer_.data(), producer_.bytes().size()).subspan(getpagesize());
  const uint64_t mask = data.size() - 1;
  const auto released = WordAt<uint64_t>(consumer_.data());
  const uint64_t head = WordAt<uint64_t>(producer_.data()).load(std::memory_order_acquire);
  MapUpTo(head);
  uint64_t tail = released.load(std::memory_order_relaxed);
  uint64_t fetched = tail;
  for (uint64_t next_release = tail + kReleasedAtOnce; tail < head;) {
    // Each header says where the next one is, so the processor cannot fetch ahead by itself.
    for (; fetched < std::min(tail + kFetchedAhead, head); fetched += kCacheLineBytes)
      __builtin_prefetch(&data[fetched & mask]);
    const uint32_t header = AwaitHeader(&data[tail & mask]);
    if ((header & BPF_RINGBUF_BUSY_BIT) != 0) break;
    const size_t size = header & ~BPF_RINGBUF_DISCARD_BIT;
    Bytes record = data.subspan((tail + BPF_RINGBUF_HDR_SZ) & mask);
    if (size > record.size()) {
      joined_.assign(record.begin(), record.end());
      const Bytes rest = data.first(size - record.size());
      joined_.insert(joined_.end(), rest.begin(), rest.end());
      record = joined_;
    }
    tail += (size + 2 * size_t{BPF_RINGBUF_HDR_SZ} - 1) / BPF_RINGBUF_HDR_SZ * BPF_RINGBUF_HDR_SZ;
    if ((header & BPF_RINGBUF_DISCARD_BIT) == 0 && !visit(record.first(size))) break;
    if (tail < next_release) continue;
    released.store(tail, std::memory_order_release);
    next_release = tail + kReleasedAtOnce;
  }
  released.store(tail, std::memory_order_release);
}

}  // namespace cairn
