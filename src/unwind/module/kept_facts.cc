#include "unwind/module/kept_facts.h"

#include <algorithm>
#include <numeric>

namespace cairn {
namespace {

template <typename T>
void WriteVector(const std::vector<T>& items, ByteWriter& out) {
  out.Uleb(items.size() * sizeof(T));
  out.Append({reinterpret_cast<const uint8_t*>(items.data()), items.size() * sizeof(T)});
}

template <typename T>
std::vector<T> ReadVector(ByteReader& in) {
  const Bytes bytes = in.Take(in.Uleb());
  std::vector<T> items(bytes.size() / sizeof(T));
  std::copy_n(bytes.data(), items.size() * sizeof(T), reinterpret_cast<uint8_t*>(items.data()));
  return items;
}

bool IsWellFormed(const CompiledChunk& chunk) {
  const auto& [start, rules, rows, counts] = chunk;
  const uint32_t last_row = (rules.size() + 1) << CAIRN_FAST_PAGE_BITS;
  return start.value % kPageBytes == 0 &&
         std::accumulate(counts.begin(), counts.end(), size_t{0}) == rows.size() &&
         std::ranges::all_of(counts, [](uint32_t count) { return count - 1 < kMaxRowsInPage; }) &&
         std::ranges::all_of(rows, [&](uint32_t row) { return row < last_row; });
}

}  // namespace

void KeptFacts::Keep(const CompiledChunk& chunk) {
  if (chunk.rows.size() <= room_for_rows && chunks.try_emplace(chunk.start, chunk).second)
    room_for_rows -= chunk.rows.size();
}

KeptFacts KeptFacts::Read(Bytes bytes) {
  KeptFacts facts{.room_for_rows = CAIRN_FAST_ENTRIES / 3};
  if (bytes.empty()) return facts;
  ByteReader in(bytes, "cached facts");
  const auto sound = ReadVector<ModuleAddress>(in);
  facts.sound_functions.insert(sound.begin(), sound.end());
  for (uint64_t left = in.Uleb(); left > 0; --left) {
    Reach& reach = facts.reach_from[ModuleAddress(in.Uleb())];
    reach = {in.Uleb() != 0, ReadVector<ModuleRange>(in)};
  }
  facts.derived = code::DerivedRows::Read(in);
  while (!in.done()) {
    const CompiledChunk chunk{ModuleAddress(in.Uleb()), ReadVector<cairn_fast_rule>(in),
                              ReadVector<uint32_t>(in), ReadVector<uint32_t>(in)};
    if (!IsWellFormed(chunk)) in.Reject("a chunk's rows do not add up");
    facts.Keep(chunk);
  }
  return facts;
}

ByteWriter KeptFacts::Write() const {
  ByteWriter out;
  WriteVector(std::vector(sound_functions.begin(), sound_functions.end()), out);
  out.Uleb(reach_from.size());
  for (const auto& [target, reach] : reach_from)
    WriteVector(reach.functions, out.Uleb(target.value).Uleb(reach.anywhere ? 1 : 0));
  derived.Write(out);
  for (const auto& [start, chunk] : chunks) {
    WriteVector(chunk.rules, out.Uleb(start.value));
    WriteVector(chunk.rows, out);
    WriteVector(chunk.row_counts, out);
  }
  return out;
}

}  // namespace cairn
