#include "formats/etl/code.h"

#include <fmt/format.h>

#include "binary/pe_image.h"
#include "formats/foreign_frames.h"
#include "ingest/pdb_names.h"

namespace cairn::etl {

Code::Owner Code::OwnerOf(uint32_t pid, uint64_t ticks) {
  return pid == 0 ? nullptr : &tasks_.ProcessAt(pid, ticks);
}

// It precedes the record of its image.
void Code::LearnPdb(const Record& record) {
  Payload in(record);
  const uint64_t base = in.Pointer();
  const Owner owner = OwnerOf(in.U32(), record.ticks);
  const Bytes guid = in.Take(16);
  const std::string& identity = next_pdb_[{owner, base}] = PdbIdentity(guid, in.U32());
  const std::string_view name = AsText(in.Take(in.remaining()));
  NotePdbName(builder_, identity, name.substr(0, name.find('\0')));
}

void Code::LearnImage(const Record& record) {
  Payload in(record);
  const ProcessAddress base(in.Pointer());
  const ProcessRange range{base, base + in.Pointer()};
  const uint32_t pid = in.U32();
  const bool in_kernel = pid == 0 || base.value >> 63 != 0;
  const std::pair key(in_kernel ? nullptr : OwnerOf(pid, record.ticks), base.value);
  in.SkipPointers(1);
  in.Take(28);
  const bool is_load = record.hook == Hook::kImageLoad || record.hook == Hook::kImageLoadInGroup;
  // An image whose load was not seen has been there from the start.
  if (is_load || !loaded_.contains(key)) {
    std::string path = in.WideText();
    std::ranges::replace(path, '\\', '/');
    loaded_[key] = pieces_.size();
    pieces_.push_back({key.first, range, is_load ? record.ticks : 0,
                       in_kernel ? ModuleKind::kKernel : ModuleKind::kFile, std::move(path)});
  }
  if (auto pdb = next_pdb_.extract({OwnerOf(pid, record.ticks), base.value})) {
    pieces_[loaded_[key]].pdb_identity = std::move(pdb.mapped());
  }
  if (record.hook == Hook::kImageUnload) {
    loaded_.erase(key);
    pieces_.push_back({key.first, range, record.ticks + 1});
  }
}

void Code::LearnMethod(const Record& record) {
  constexpr uint32_t kCompiledAtRunTime = 8;
  Payload in(record);
  const auto [method, module, start] = in.Read<std::array<uint64_t, 3>>();
  const auto [size, token, flags] = in.Read<std::array<uint32_t, 3>>();
  const Owner owner = OwnerOf(record.pid, record.ticks);
  const bool is_load = record.version != 0;
  if ((flags & kCompiledAtRunTime) == 0 || (!is_load && loaded_.contains({owner, start}))) return;
  std::string name = in.WideText() + ".";
  name += in.WideText();
  loaded_[{owner, start}] = pieces_.size();
  pieces_.push_back({owner,
                     {ProcessAddress(start), ProcessAddress(start + size)},
                     is_load ? record.ticks : 0,
                     ModuleKind::kGenerated,
                     std::move(name)});
}

bool Code::Learn(const Record& record) {
  switch (record.hook) {
    case Hook::kPdbIdentity: LearnPdb(record); return true;
    case Hook::kManagedMethod: LearnMethod(record); return true;
    case Hook::kImageLoad:
    case Hook::kImageLoadInGroup:
    case Hook::kImageUnload:
    case Hook::kImageAtStart:
    case Hook::kImageAtEnd: LearnImage(record); return true;
    default: return false;
  }
}

void Code::AdvanceTo(uint64_t ticks) {
  if (!mapped_) std::ranges::stable_sort(pieces_, {}, &Piece::since);
  size_t next = mapped_.value_or(0);
  for (; next < pieces_.size() && pieces_[next].since <= ticks; ++next) {
    // No question lags behind, so the address space need keep no history.
    spaces_[pieces_[next].owner].Map(
        {.range = pieces_[next].range, .module = static_cast<uint32_t>(next)});
  }
  mapped_ = next;
}

FrameId Code::FrameOf(ThreadId thread, uint64_t address, bool is_return) {
  const ProcessAddress inside(address - (is_return ? 1 : 0));
  const Mapping* mapping = spaces_[tasks_.EntryOf(thread)].Find(inside, 0);
  if (mapping == nullptr) mapping = spaces_[nullptr].Find(inside, 0);
  if (mapping == nullptr || pieces_[mapping->module].kind == ModuleKind::kUnknown) {
    return address >> 63 != 0 ? builder_.AddFrame({ModuleAddress(address),
                                                   NamelessModule(builder_, ModuleKind::kKernel)})
                              : StrayFrame(builder_, address);
  }
  Piece& piece = pieces_[mapping->module];
  const bool is_method = piece.kind == ModuleKind::kGenerated;
  if (!piece.module) {
    piece.module = is_method ? NamelessModule(builder_, piece.kind)
                             : builder_.AddModule({piece.kind, piece.name, piece.pdb_identity});
  }
  if (is_method) return builder_.AddNamedFrame({builder_.AddFunction(piece.name, *piece.module)});
  return builder_.AddFrame({ModuleAddress(ProcessAddress(address) - piece.range.start),
                            *piece.module, static_cast<uint8_t>(is_return ? Frame::kReturn : 0)});
}

}  // namespace cairn::etl
