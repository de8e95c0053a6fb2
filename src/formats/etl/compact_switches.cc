#include <algorithm>
#include <map>

#include "base/byte_writer.h"
#include "base/error.h"
#include "formats/etl/trace.h"

namespace cairn::etl {
namespace {

// A thread left a CPU. The one that came is the next to leave.
struct Departure {
  Record record;
  uint32_t tid = 0;
  bool waits = false;
};

void ReadBatch(const Record& batch, std::vector<Departure>& departures) {
  constexpr size_t kThreads = 16;
  // Six bits hold a wait's reason, or else the thread's state counted on from the last reason.
  constexpr uint32_t kWaitReasons = 39;
  enum Packet : uint8_t { kIdleShort, kIdle, kLite, kFull };
  Payload in(batch);
  Record record = batch;
  record.ticks = in.U64();
  const auto threads = in.Read<std::array<uint32_t, kThreads>>();
  in.Take(kThreads);
  while (in.remaining() >= sizeof(uint16_t)) {
    uint32_t bits = in.Read<uint16_t>();
    const uint32_t type = bits & 3;
    if (bits == 0 && in.remaining() < sizeof(uint64_t)) break;
    if (type != kIdleShort) bits |= uint32_t{in.Read<uint16_t>()} << 16;
    record.ticks += bits >> (type == kLite ? 15 : 2);
    Departure& departure = departures.emplace_back(record);
    if (type == kLite)
      departure = {record, threads[bits >> 2 & 15], (bits >> 9 & 63) < kWaitReasons};
    if (type == kFull) {
      bits = in.U32();
      departure = {record, threads[bits & 15], (bits >> 4 & 63) < kWaitReasons};
    }
  }
}

}  // namespace

void ExpandCompactSwitches(std::vector<Record>& records, std::deque<std::vector<uint8_t>>& owned) {
  constexpr uint8_t kReady = 1;
  constexpr uint8_t kWaiting = 5;
  constexpr size_t kPayloadBytes = 16;
  std::map<uint16_t, std::vector<Departure>> by_cpu;
  std::erase_if(records, [&](const Record& record) {
    if (record.hook != Hook::kCompactSwitches) return false;
    try {
      ReadBatch(record, by_cpu[record.cpu]);
    } catch (const Error& error) {
      Fail("compact context switches in the buffer at offset {}: {}", record.offset, error.what());
    }
    return true;
  });
  std::vector<Record> switches;
  for (auto& [cpu, departures] : by_cpu) {
    std::ranges::stable_sort(departures, {},
                             [](const Departure& each) { return each.record.ticks; });
    ByteWriter out;
    for (size_t i = 0; i < departures.size(); ++i) {
      out.Write(i + 1 < departures.size() ? departures[i + 1].tid : 0).Write(departures[i].tid);
      out.Write(std::array<uint8_t, 8>{0, 0, 0, 0, 0, 0, departures[i].waits ? kWaiting : kReady});
    }
    const Bytes payloads = owned.emplace_back(out.bytes().begin(), out.bytes().end());
    for (size_t i = 0; i < departures.size(); ++i) {
      Record& record = switches.emplace_back(departures[i].record);
      record.hook = Hook::kSwitch;
      record.payload = payloads.subspan(i * kPayloadBytes, kPayloadBytes);
    }
  }
  // A switch must precede a stack of the same time.
  records.insert(records.begin(), switches.begin(), switches.end());
}

}  // namespace cairn::etl
