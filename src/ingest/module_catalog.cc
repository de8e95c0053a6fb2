#include "ingest/module_catalog.h"

#include "base/error.h"
#include "base/file_descriptor.h"
#include "ingest/elf_module.h"
#include "ingest/generated_module.h"
#include "ingest/pe_module.h"
#include "ingest/proc_maps.h"
#include "symbols/kernel_namer.h"
#include "symbols/windows/pe_files.h"

namespace cairn {
namespace {

constexpr std::string_view kVdso = "[vdso]";

class KernelModule : public LoadedModule {
 public:
  explicit KernelModule(bool running) : running_(running) {}

  std::unique_ptr<Namer> OpenNamer() override {
    if (!running_) return nullptr;
    std::string kallsyms = ReadFile("/proc/kallsyms").value_or("");
    // Hidden addresses are all zeros, and real ones start with ones.
    hidden_ = kallsyms.find("\nff") == std::string::npos;
    return std::make_unique<KernelNamer>(std::move(kallsyms));
  }

  std::string NamingAdvice() override {
    if (!running_) return "the kernel that was recorded is not the one that is running";
    return hidden_ ? "the kernel hides its addresses; record as root, with kernel.kptr_restrict at "
                     "1 or less"
                   : "some code, such as a BPF program or a module, was unloaded before it could "
                     "be named";
  }

 private:
  bool hidden_ = false;
  bool running_;
};

bool IsAnonymous(std::string_view path) {
  return !path.starts_with('/') || path.starts_with("//anon") || path.starts_with("/dev/zero") ||
         path.starts_with("/anon_hugepage") || path.starts_with("/SYSV");
}

std::string WithoutDeletedMark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  return std::string(path.ends_with(kMark) ? path.substr(0, path.size() - kMark.size()) : path);
}

}  // namespace

std::unique_ptr<LoadedModule>& ModuleCatalog::SlotOf(ModuleId id) {
  if (id >= loaded_.size()) loaded_.resize(id + 1);
  return loaded_[id];
}

ModuleId ModuleCatalog::Add(ModuleIdentity identity, std::unique_ptr<ElfImage> image,
                            ForeignRoots::Root root) {
  if (image) {
    identity.build_id = image->build_id();
    identity.fingerprint = image->fingerprint();
  }
  const ModuleId id = builder_.AddModule(identity);
  std::unique_ptr<LoadedModule>& slot = SlotOf(id);
  if (slot && slot->ChangedOnDisk()) outdated_.push_back(std::move(slot));
  if (!slot) {
    SearchPaths paths = options_.search_paths;
    paths.root = std::move(root);
    slot = LoadElfModule(std::move(image), identity, options_.sources, paths);
  }
  return id;
}

ModuleId ModuleCatalog::AddPe(ModuleIdentity identity, std::unique_ptr<PeImage> image) {
  identity.build_id = image->build_id();
  identity.fingerprint = image->fingerprint();
  const ModuleId id = builder_.AddModule(identity);
  std::unique_ptr<LoadedModule>& slot = SlotOf(id);
  if (slot && slot->ChangedOnDisk()) outdated_.push_back(std::move(slot));
  if (!slot)
    slot = LoadPeModule(std::move(image), identity, "", options_.sources, options_.search_paths);
  return id;
}

// Null if nothing says that the module is a Windows binary.
std::unique_ptr<LoadedModule> ModuleCatalog::FindPe(const ModuleIdentity& identity) {
  const std::string pdb_name = NotedPdbName(builder_.profile(), identity.build_id);
  const bool by_name = HasWindowsName(identity.path) || !pdb_name.empty();
  std::unique_ptr<PeImage> image =
      FindPeBinary(identity, by_name ? options_.search_paths : SearchPaths());
  if (!image && !by_name) return nullptr;
  return LoadPeModule(std::move(image), identity, pdb_name, options_.sources,
                      options_.search_paths);
}

// Absent if the file holds generated code.
std::optional<ModuleId> ModuleCatalog::OpenFile(const MapRecord& record) {
  const bool is_vdso = record.path == kVdso;
  // The vDSO of a 32-bit process is another one.
  const bool is_own_vdso = is_vdso && record.range.start.value > UINT32_MAX;
  const FileKey key(record.path, record.device, is_own_vdso ? 1 : record.inode, record.build_id);
  if (const auto found = by_file_.find(key); found != by_file_.end()) {
    const LoadedModule& known = Load(found->second);
    if (!options_.live || (known.image() != nullptr && !known.ChangedOnDisk()))
      return found->second;
  }
  const ModuleIdentity identity{is_vdso ? ModuleKind::kVdso : ModuleKind::kFile,
                                WithoutDeletedMark(record.path), record.build_id};
  std::unique_ptr<ElfImage> image;
  ForeignRoots::Opened opened;
  if (!options_.live) {
    image = FindBinary(identity, options_.search_paths);
    if (auto pe = !image && HasWindowsName(identity.path)
                      ? FindPeBinary(identity, options_.search_paths)
                      : nullptr) {
      return by_file_[key] = AddPe(identity, std::move(pe));
    }
  } else if (is_own_vdso) {
    image = ElfImage::OwnVdso();
  } else if (opened = roots_.Open(record, identity.path); opened.file) {
    try {
      MappedFile bytes = MappedFile::Private(opened.file);
      if (LooksLikePe(bytes.bytes())) {
        auto pe = std::make_unique<PeImage>(std::move(bytes), identity.path);
        // .NET's precompiled code for Linux claims another machine, and is named as a JIT's is.
        if (pe->machine() != Machine::kAmd64) return std::nullopt;
        return by_file_[key] = AddPe(identity, std::move(pe));
      }
      image = std::make_unique<ElfImage>(std::move(bytes), identity.path);
    } catch (const Error&) {
      return std::nullopt;
    }
  }
  if (!image && record.path.starts_with("/memfd:")) return std::nullopt;
  return by_file_[key] = Add(identity, std::move(image), opened.root);
}

ModuleId ModuleCatalog::GeneratedCodeOf(uint32_t pid) {
  const auto [entry, added] = generated_by_pid_.try_emplace(pid);
  if (added) {
    const auto number = static_cast<uint32_t>(builder_.profile().modules.size());
    entry->second = builder_.AddModule(
        {.kind = ModuleKind::kGenerated, .path = "[generated]", .fingerprint = number});
    if (options_.live) pid_of_generated_[entry->second] = pid;
  }
  return entry->second;
}

void ModuleCatalog::ForgetProcess(uint32_t pid) {
  generated_by_pid_.erase(pid);
  absl::erase_if(running_generated_,
                 [](const auto& entry) { return entry.second->RetireIfGone(); });
}

void ModuleCatalog::Tidy() {
  for (const auto& [id, module] : running_generated_) module->Tidy();
}

Mapping ModuleCatalog::Resolve(const MapRecord& record) {
  Mapping mapping{.range = record.range, .since = record.time};
  // The kernel lists this page for every process, but runs no code in it.
  if (record.path == "[vsyscall]") return {.module = Unknown()};
  const bool has_binary = record.path == kVdso || !IsAnonymous(record.path);
  if (const std::optional<ModuleId> id = has_binary ? OpenFile(record) : std::nullopt) {
    const Image* image = Load(*id).image();
    const FileOffset offset = record.path == kVdso ? FileOffset(0) : record.offset;
    mapping.module = *id;
    mapping.module_start = ModuleAddress(offset.value);
    if (image == nullptr) return mapping;
    // Wine may map only the headers of a PE file, and read the sections into the memory after them.
    if (const PeImage* pe = offset.value == 0 ? PeImageOf(Load(*id)) : nullptr) {
      mapping.range.end = mapping.range.start + pe->size_in_memory();
      return mapping;
    }
    if (const auto start = image->AddressOfMapping(offset, record.range.size())) {
      mapping.module_start = *start;
      return mapping;
    }
  }
  const std::optional<MapRecord> original =
      options_.live ? FindOriginalOfCopy(record) : std::nullopt;
  if (original && original->path != record.path) return Resolve(*original);
  mapping.module = GeneratedCodeOf(record.pid);
  if (options_.live && JitFiles::IsJitDump(record.path)) {
    Load(mapping.module);
    const auto running = running_generated_.find(mapping.module);
    if (running != running_generated_.end()) running->second->files().AddJitDump(record);
  }
  mapping.module_start = ModuleAddress(record.range.start.value);
  return mapping;
}

LoadedModule& ModuleCatalog::Load(ModuleId id) {
  std::unique_ptr<LoadedModule>& slot = SlotOf(id);
  if (slot) return *slot;
  const ModuleIdentity& identity = builder_.profile().modules[id].identity;
  if (const auto pid = pid_of_generated_.extract(id)) {
    auto module =
        std::make_unique<GeneratedModule>(pid.mapped(), *options_.architecture, options_.sources);
    running_generated_[id] = module.get();
    return *(slot = std::move(module));
  }
  if (identity.kind == ModuleKind::kFile || identity.kind == ModuleKind::kKernel)
    slot = FindPe(identity);
  if (slot) return *slot;
  switch (identity.kind) {
    case ModuleKind::kFile:
    case ModuleKind::kVdso:
      slot = LoadElfModule(FindBinary(identity, options_.search_paths), identity, options_.sources,
                           options_.search_paths);
      break;
    case ModuleKind::kKernel:
      slot = std::make_unique<KernelModule>(identity.build_id == BootId());
      break;
    default: slot = std::make_unique<LoadedModule>();
  }
  return *slot;
}

bool ModuleCatalog::UsesFileOffsets(ModuleId id) {
  return builder_.profile().modules[id].identity.kind == ModuleKind::kFile &&
         Load(id).image() == nullptr;
}

ModuleId ModuleCatalog::Kernel() {
  if (!kernel_) kernel_ = builder_.AddModule({ModuleKind::kKernel, "[kernel]", options_.boot_id});
  return *kernel_;
}

ModuleId ModuleCatalog::Unknown() {
  return builder_.AddModule({ModuleKind::kUnknown, "[unknown]"});
}

}  // namespace cairn
