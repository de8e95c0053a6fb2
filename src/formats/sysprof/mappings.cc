#include "formats/sysprof/mappings.h"

#include <ranges>

#include "base/error.h"

namespace cairn::sysprof {

Mappings::Mappings(const Capture& capture) {
  // Sysprof lists the mappings of running processes after their first samples. So each address
  // starts with the earliest mapping that it ever has.
  for (const Record& record : std::views::reverse(capture.records)) {
    if (record.type != kMap) continue;
    ByteReader in = record.body;
    const auto [start, end, offset, inode] = in.Read<std::array<uint64_t, 4>>();
    Mapping& mapping = mappings_[&record] = {start, end, offset, in.CString()};
    const std::string_view rest = AsText(in.Take(in.remaining()));
    if (rest.starts_with('@')) mapping.build_id = rest.substr(1, rest.find('\0') - 1);
    Map(record);
  }
}

void Mappings::Cover(Pieces& pieces, uint64_t start, Piece piece) {
  if (start >= piece.end) return;
  for (const uint64_t edge : {start, piece.end}) {
    const auto after = pieces.lower_bound(edge);
    if (after == pieces.begin() || std::prev(after)->second.end <= edge) continue;
    const Piece tail = std::prev(after)->second;
    std::prev(after)->second.end = edge;
    pieces.emplace(edge, tail);
  }
  pieces.erase(pieces.lower_bound(start), pieces.lower_bound(piece.end));
  pieces.emplace(start, piece);
}

void Mappings::Map(const Record& record) {
  const Mapping& mapping = mappings_.at(&record);
  Cover(processes_[record.pid], mapping.start, {mapping.end, &mapping});
}

void Mappings::Fork(const Record& record) {
  constexpr uint64_t kMaxInherited = 20'000'000;
  const auto child = ByteReader(record.body).Read<int32_t>();
  // A new thread is a fork too.
  if (child == record.pid) return;
  const Pieces& parent = processes_[record.pid];
  if ((inherited_ += parent.size()) > kMaxInherited) {
    Fail("its processes inherit more than the limit of {} mappings", kMaxInherited);
  }
  Pieces& pieces = processes_[child];
  for (const auto& [start, piece] : parent) Cover(pieces, start, piece);
}

const Mapping* Mappings::At(int32_t pid, uint64_t address) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return nullptr;
  const auto after = process->second.upper_bound(address);
  if (after == process->second.begin()) return nullptr;
  const Piece& piece = std::prev(after)->second;
  return address < piece.end ? piece.mapping : nullptr;
}

}  // namespace cairn::sysprof
