#include "machine/binaries/binary_catalog.h"

#include "machine/binaries/elf_binary.h"
#include "machine/binaries/huge_page_copies.h"
#include "machine/binaries/pe_binary.h"
#include "machine/replayed_processes.h"

namespace cairn {
namespace {

bool IsAnonymous(std::string_view path) {
  return !path.starts_with('/') || path.starts_with("//anon") || path.starts_with("/dev/zero") ||
         path.starts_with("/anon_hugepage") || path.starts_with("/SYSV");
}

}  // namespace

BinaryCatalog::BinaryCatalog(MachineOptions options)
    : options_(std::move(options)),
      kernel_(std::make_shared<KernelBinary>(
          ModuleIdentity{ModuleKind::kKernel, "[kernel]", options_.boot_id})),
      unknown_(std::make_shared<Binary>(ModuleIdentity{ModuleKind::kUnknown, "[unknown]"})) {
  if (!options_.processes)
    options_.processes = std::make_shared<ReplayedProcesses>(options_.search_paths);
}

BinaryCatalog::FileKey BinaryCatalog::KeyOf(const MapRecord& record) {
  return {record.path, record.device, record.IsVdsoOf64Bits() ? 1 : record.inode, record.build_id,
          record.image_start.value};
}

void BinaryCatalog::HoldFile(const MapRecord& record) {
  if (IsAnonymous(record.path)) return;
  if (const std::lock_guard lock(mutex_); by_file_.contains(KeyOf(record))) {
    if (by_file_.at(KeyOf(record))->binary->image() != nullptr) return;
  }
  processes().HoldMappedFile(record);
}

BinaryCatalog::Entries::iterator BinaryCatalog::Add(std::unique_ptr<Binary> binary) {
  // The tables know rules by their address, which later rules may get.
  const auto close = [publisher = publisher_](Binary* closed) {
    if (const ModuleRules* rules = closed->RulesIfLoaded()) publisher->Forget(*rules);
    delete closed;
  };
  return entries_.insert(entries_.end(), {std::shared_ptr<Binary>(binary.release(), close)});
}

std::unique_ptr<Binary> BinaryCatalog::Load(OpenedFile file, ModuleIdentity identity) const {
  if (file.pe) {
    identity.build_id = file.pe->build_id();
    identity.fingerprint = file.pe->fingerprint();
    return MakePeBinary(std::move(file.pe), identity, "", options_.sources, options_.search_paths);
  }
  if (file.elf) {
    identity.build_id = file.elf->build_id();
    identity.fingerprint = file.elf->fingerprint();
  }
  return MakeElfBinary(std::move(file), std::move(identity), options_.sources,
                       options_.search_paths, options_.symbols_only);
}

// Null if the file holds generated code.
std::shared_ptr<Binary> BinaryCatalog::OpenFile(const MapRecord& record) {
  const FileKey key = KeyOf(record);
  const auto found = by_file_.find(key);
  Entry* known = found != by_file_.end() ? &*found->second : nullptr;
  const bool was_missing = known != nullptr && known->binary->image() == nullptr;
  if (known != nullptr) {
    known->unused_since.reset();
    if (!processes().are_live() || (!was_missing && !known->binary->ChangedOnDisk()))
      return known->binary;
  }
  OpenedFile file = processes().OpenMappedFile(record);
  const bool is_missing = !file.elf && !file.pe;
  if (file.is_no_binary || (is_missing && record.path.starts_with("/memfd:"))) return nullptr;
  if (is_missing && was_missing) return known->binary;
  const auto added = Add(Load(std::move(file), record.Identity()));
  if (known != nullptr) known->key.reset();
  added->key = key;
  const std::lock_guard lock(mutex_);
  by_file_[key] = added;
  return added->binary;
}

std::optional<MapRecord> BinaryCatalog::FindEmbedded(MapRecord record) const {
  // A JIT maps thousands of pieces of a memfd, and searching each would take too long.
  if (record.image_start.value != 0 || IsAnonymous(record.path) ||
      record.path.starts_with("/memfd:"))
    return std::nullopt;
  const std::optional<FileOffset> start = processes().FindEmbeddedImage(record);
  if (!start) return std::nullopt;
  record.image_start = *start;
  return record;
}

BinaryMapping BinaryCatalog::Resolve(const MapRecord& record, ProcessCode& process) {
  // The kernel lists this page for every process, but runs no code in it.
  if (record.path == "[vsyscall]") return {.module = unknown_};
  const bool is_vdso = record.path == kVdsoPath;
  // A copy of a binary's text can start with its ELF header, and then looks like a binary too.
  if (record.offset.value == 0 &&
      (record.path.ends_with(" (deleted)") || record.path.starts_with("/memfd:"))) {
    const std::optional<MapRecord> original = FindOriginalOfCopy(record, processes());
    if (original && original->inode != record.inode) return Resolve(*original, process);
  }
  if (const auto binary = is_vdso || !IsAnonymous(record.path) ? OpenFile(record) : nullptr) {
    const FileOffset offset = is_vdso ? FileOffset(0) : record.offset - record.image_start.value;
    BinaryMapping mapping{record.range, ModuleAddress(offset.value), binary, record.time};
    if (binary->image() == nullptr) return mapping;
    // Wine may map only the headers of a PE file, and read the sections into the memory after them.
    if (const PeImage* pe = offset.value == 0 ? binary->pe_image() : nullptr) {
      mapping.range.end = mapping.range.start + pe->size_in_memory();
      return mapping;
    }
    const auto start = binary->image()->AddressOfMapping(offset, record.range.size());
    mapping.module_start = start.value_or(ModuleAddress());
    if (start && binary->image()->CodeExtent().Overlaps({*start, *start + record.range.size()}))
      return mapping;
    if (start && !FindEmbedded(record)) return mapping;
  }
  if (const std::optional<MapRecord> embedded = FindEmbedded(record))
    return Resolve(*embedded, process);
  const std::optional<MapRecord> original = FindOriginalOfCopy(record, processes());
  if (original && original->path != record.path) return Resolve(*original, process);
  return ResolveGenerated(record, process);
}

BinaryMapping BinaryCatalog::ResolveGenerated(const MapRecord& record, ProcessCode& process) {
  if (!process.generated) {
    process.generated = std::static_pointer_cast<GeneratedCode>(
        Add(std::make_unique<GeneratedCode>(++last_generated_, record.pid, processes(), options_))
            ->binary);
  }
  if (JitFiles* files = process.generated->files(); files && JitFiles::IsJitDump(record.path))
    files->AddJitDump(record);
  return {record.range, ModuleAddress(record.range.start.value), process.generated, record.time};
}

bool BinaryCatalog::IsWorthKeeping(Entry& unused, Nanoseconds now) const {
  if (!unused.key) return false;
  if (std::max(*unused.unused_since, unused.installed_at) + kLongestUnused > now) return true;
  unused.installed_at = now;
  return keeps_installed_ && *unused.unused_since + kLongestInstalled > now &&
         unused.binary->IsInstalled();
}

std::vector<std::shared_ptr<Binary>> BinaryCatalog::Evict(Nanoseconds now) {
  processes().CloseUnused();
  std::vector<Entries::iterator> unused;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    // Besides mappings, only work that is under way holds a binary.
    if (entry->binary.use_count() > 1) continue;
    if (!entry->unused_since) entry->unused_since = now;
    unused.push_back(entry);
  }
  std::ranges::stable_sort(unused, std::greater(), [](auto entry) { return *entry->unused_since; });
  std::vector<std::shared_ptr<Binary>> evicted;
  size_t kept = 0;
  const size_t most = keeps_installed_ ? kMostInstalled : kMostUnused;
  const std::lock_guard lock(mutex_);
  for (const auto entry : unused) {
    if (IsWorthKeeping(*entry, now) && ++kept <= most) continue;
    if (entry->key) by_file_.erase(*entry->key);
    evicted.push_back(std::move(entry->binary));
    entries_.erase(entry);
  }
  return evicted;
}

void BinaryCatalog::ForEach(absl::FunctionRef<void(const Binary&)> visit) const {
  for (const Entry& entry : entries_) visit(*entry.binary);
}

}  // namespace cairn
