#include "machine/binaries/elf_binary.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "machine/cache/cached_namer.h"
#include "symbols/debuginfod.h"
#include "symbols/elf_namer.h"

namespace cairn {
namespace {

// The pages of the headers stay, since libelf may have written to them.
void UnmapContent(const ElfImage& image) {
  const Bytes file = image.file_bytes();
  const size_t page = getpagesize();
  const auto unmap = [&](uint64_t from, uint64_t to) {
    const uint64_t start = (from + page - 1) / page * page;
    const uint64_t end = std::min<uint64_t>(to, file.size()) / page * page;
    if (start < end) madvise(const_cast<uint8_t*>(&file[start]), end - start, MADV_DONTNEED);
  };
  const auto [start, end] = image.section_headers();
  unmap(page, start.value);
  unmap(std::max<uint64_t>(page, end.value), file.size());
}

// The key of the image's content in the shared cache. Small binaries are read sooner than an entry.
std::optional<std::string> CacheKeyOf(const ElfImage& image, uint64_t most_read = UINT64_MAX) {
  constexpr size_t kLeastFileBytes = 96 << 10;
  if (image.file_bytes().size() < kLeastFileBytes || SharedFactCache() == nullptr)
    return std::nullopt;
  return SharedFactCache()->KeyOf(image.file(), most_read);
}

// Nearly every recording has a new address in libc, and unpacking that library's debug file takes
// several times as long as naming from it does.
void CacheUnpackedSections(ElfImage& image, std::string content) {
  constexpr size_t kLeastStoredBytes = 32 << 10;
  image.UnpackThrough([&image, content = std::move(content)](const Section& section, auto unpack) {
    if (section.stored.size() < kLeastStoredBytes) return unpack();
    const std::string key = fmt::format("section {} {}", content, section.index);
    if (MappedFile kept = SharedFactCache()->Map(key)) return kept;
    MappedFile unpacked = unpack();
    if (unpacked && !image.ChangedOnDisk()) SharedFactCache()->Write(key, unpacked.bytes());
    return unpacked;
  });
}

class ElfBinary : public Binary {
 public:
  ElfBinary(OpenedFile file, ModuleIdentity identity, SourceList sources, SearchPaths paths,
            bool symbols_only)
      : Binary(std::move(identity), file.elf ? RecogniseRuntimes(*file.elf) : BinaryRuntimes()),
        sources_(std::move(sources)),
        paths_(std::move(paths)),
        symbols_only_(symbols_only),
        for_rules_{std::move(file.elf)},
        for_names_{std::move(file.elf_for_names)} {
    // A container's mounts may be gone by the time that the debug file is needed.
    if (!paths_.root) return;
    for_names_.searched = DebugImage(for_rules_) == nullptr;
    DebugImage(ForNames());
  }

  ~ElfBinary() override {
    if (rules_key_.empty() || !IsUsable()) return;
    // Naming a stripped binary needs the analysis itself, to tell where its functions start.
    const bool has_derived =
        for_rules_.image->FindSection(".symtab") != nullptr && elf_rules_->KeepDerivedRules();
    if (has_derived || elf_rules_->kept().size() != cached_facts_ ||
        elf_rules_->kept().has_lost_chunks)
      SharedFactCache()->TryWrite(rules_key_, [&] { return elf_rules_->kept().Write(); });
  }

  const Image* image() const override { return for_rules_.image.get(); }
  bool ChangedOnDisk() const override { return image() && for_rules_.image->ChangedOnDisk(); }
  void ShedPages() const override {
    ShedPagesOf(for_rules_);
    ShedPagesOf(for_names_);
  }

  bool IsInstalled() const override {
    const struct stat* mapped = image() != nullptr ? for_rules_.image->file().status() : nullptr;
    if (mapped == nullptr) return false;
    const FileDescriptor file = OpenFile(identity().path, paths_);
    struct statx own{};
    struct statx root{};
    statx(file.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &own);
    statx(paths_.root ? paths_.root->get() : AT_FDCWD, paths_.root ? "" : "/", AT_EMPTY_PATH,
          STATX_MNT_ID, &root);
    return file && own.stx_ino == mapped->st_ino && own.stx_mnt_id == root.stx_mnt_id;
  }

 private:
  // What one thread at a time may read through libelf.
  struct Files {
    std::unique_ptr<ElfImage> image;
    std::unique_ptr<ElfImage> debug;
    bool searched = false;
  };

  ModuleRules* LoadRules() override {
    if (image() == nullptr || ArchitectureOf(image()->machine()) == nullptr) return nullptr;
    elf_rules_ = std::make_unique<ModuleRules>(*for_rules_.image, sources_,
                                               [this] { return DebugImage(for_rules_); });
    LoadKeptFacts();
    return elf_rules_.get();
  }

  void LoadKeptFacts() {
    // Stacks wait for this. A larger file gets its key when it is named.
    constexpr uint64_t kMostBytesToRead = 128 << 20;
    const std::optional<std::string> content = CacheKeyOf(*for_rules_.image, kMostBytesToRead);
    if (!content) return;
    rules_key_ = "rules " + *content;
    for (const FrameSource source : sources_.sources())
      rules_key_ += fmt::format(" {}", static_cast<int>(source));
    KeptFacts& kept = elf_rules_->kept();
    try {
      kept = KeptFacts::Read(AsBytes(SharedFactCache()->Read(rules_key_).value_or("")));
    } catch (const Error&) {
      kept = KeptFacts::Read({});
    }
    cached_facts_ = kept.size();
  }

  bool NamingNeedsCodeLock() const override { return image() != nullptr && !for_names_.image; }

  std::shared_ptr<Namer> OpenNamer() override {
    if (symbols_ && IsUsable()) return symbols_;
    Files& files = ForNames();
    if (DebugImage(files) == nullptr && !(IsUsable() && HasDwarf(*files.image)) &&
        identity().kind == ModuleKind::kFile && download_failure_.empty()) {
      Download download = DownloadDebugImage(identity().build_id, identity().path);
      files.debug = std::move(download.image);
      download_failure_ = download.failure;
      if (!download.failure.empty() && !download.is_missing) problems_ = {download.failure};
    }
    const ElfImage* named = IsUsable() ? files.image.get() : files.debug.get();
    if (named == nullptr) return nullptr;
    const ElfImage* debug = files.debug.get();
    if (symbols_only_)
      return symbols_ = std::make_shared<ElfNamer>(*named, debug, paths_, /*reads_dwarf=*/false);
    const auto open = [=, this] { return std::make_unique<ElfNamer>(*named, debug, paths_); };
    // A table of symbols alone is read as soon as an entry is.
    if (!HasDwarf(debug != nullptr ? *debug : *named)) return open();
    const std::optional<std::string> own = CacheKeyOf(*named);
    const std::optional<std::string> other = debug != nullptr ? CacheKeyOf(*debug) : "";
    if (!own || !other) return open();
    if (debug != nullptr) CacheUnpackedSections(*files.debug, *other);
    return OpenCachedNamer(*SharedFactCache(), fmt::format("names {} {}", *own, *other), open, [=] {
      return !named->ChangedOnDisk() && (debug == nullptr || !debug->ChangedOnDisk());
    });
  }

  std::vector<std::string> NamingProblems() override { return problems_; }

  std::string NamingAdvice() override {
    if (!IsUsable()) return "the binary is missing or was replaced; give its folder with --symbols";
    if (for_rules_.image->truncated())
      return "the binary is cut short; give a whole one with --symbols";
    const std::string stripped =
        "the binary is stripped; install its debug symbols, or give them with --symbols";
    if (!download_failure_.empty()) return stripped + "; " + download_failure_;
    const bool could_download = !HasDebugServers() && !identity().build_id.empty();
    return could_download ? stripped + " or DEBUGINFOD_URLS" : stripped;
  }

  // A debug file holds its decompressed sections, so it is closed if it can be found again.
  void AfterNaming() override {
    ShedPagesOf(for_names_);
    if (symbols_only_ && for_names_.debug) UnmapContent(*for_names_.debug);
    if (paths_.root || symbols_only_) return;
    for_names_.debug = nullptr;
    for_names_.searched = false;
  }

  void ShedPagesOf(const Files& files) const {
    if (files.image && identity().kind == ModuleKind::kFile) UnmapContent(*files.image);
  }

  Files& ForNames() { return NamingNeedsCodeLock() ? for_rules_ : for_names_; }
  bool IsUsable() const { return image() != nullptr && !ChangedOnDisk(); }

  const ElfImage* DebugImage(Files& files) const {
    if (!std::exchange(files.searched, true)) {
      if (!IsUsable()) {
        files.debug = FindDebugImage(identity().build_id, paths_);
      } else if (!HasDwarf(*files.image)) {
        files.debug = FindDebugImage(*files.image, paths_);
      }
    }
    return files.debug.get();
  }

  const SourceList sources_;
  const SearchPaths paths_;
  const bool symbols_only_;
  Files for_rules_;
  Files for_names_;
  std::shared_ptr<Namer> symbols_;  // Only if symbols_only_. It points into the files.
  std::string download_failure_;
  std::vector<std::string> problems_;
  std::unique_ptr<ModuleRules> elf_rules_;
  std::string rules_key_;  // Empty if its facts are not cached.
  size_t cached_facts_ = 0;
};

}  // namespace

std::unique_ptr<Binary> MakeElfBinary(OpenedFile file, ModuleIdentity identity,
                                      const SourceList& sources, SearchPaths paths,
                                      bool symbols_only) {
  paths.root = file.root;
  return std::make_unique<ElfBinary>(std::move(file), std::move(identity), sources,
                                     std::move(paths), symbols_only);
}

}  // namespace cairn
