#include "ingest/elf_module.h"

#include "symbols/debuginfod.h"
#include "symbols/elf_namer.h"

namespace cairn {
namespace {

class ElfModule : public LoadedModule {
 public:
  ElfModule(std::unique_ptr<ElfImage> image, ModuleIdentity identity, const SourceList& sources,
            SearchPaths paths)
      : image_(std::move(image)),
        identity_(std::move(identity)),
        sources_(sources),
        paths_(std::move(paths)) {
    // A container's mounts may be gone by the time that names are needed.
    if (paths_.root) DebugImage();
  }

  const Image* image() const override { return image_.get(); }
  ModuleRules* RulesIfLoaded() const override { return rules_.get(); }
  bool ChangedOnDisk() const override { return image_ && image_->ChangedOnDisk(); }

  ModuleRules* Rules() override {
    if (!rules_ && image_ && ArchitectureOf(image_->machine()) != nullptr) {
      rules_ = std::make_unique<ModuleRules>(*image_, sources_, [this] { return DebugImage(); });
    }
    return rules_.get();
  }

  std::unique_ptr<Namer> OpenNamer() override {
    if (DebugImage() == nullptr && !(Usable() && HasDwarf(*image_)) &&
        identity_.kind == ModuleKind::kFile) {
      Download download = DownloadDebugImage(identity_.build_id, identity_.path);
      debug_ = std::move(download.image);
      download_failure_ = download.failure;
    }
    const ElfImage* image = Usable() ? image_.get() : DebugImage();
    return image != nullptr ? std::make_unique<ElfNamer>(*image, DebugImage(), paths_) : nullptr;
  }

  std::string NamingAdvice() override {
    if (!Usable()) return "the binary is missing or was replaced; give its folder with --symbols";
    if (image_->truncated()) return "the binary is cut short; give a whole one with --symbols";
    const std::string stripped =
        "the binary is stripped; install its debug symbols, or give them with --symbols";
    if (!download_failure_.empty()) return stripped + "; " + download_failure_;
    const bool could_download = !HasDebugServers() && !identity_.build_id.empty();
    return could_download ? stripped + " or DEBUGINFOD_URLS" : stripped;
  }

 private:
  bool Usable() const { return image_ && !image_->ChangedOnDisk(); }

  const ElfImage* DebugImage() {
    if (!std::exchange(searched_, true)) {
      if (!Usable()) {
        debug_ = FindDebugImage(identity_.build_id, paths_);
      } else if (!HasDwarf(*image_)) {
        debug_ = FindDebugImage(*image_, paths_);
      }
    }
    return debug_.get();
  }

  std::unique_ptr<ElfImage> image_;
  ModuleIdentity identity_;
  const SourceList& sources_;
  SearchPaths paths_;
  std::string download_failure_;
  bool searched_ = false;
  std::unique_ptr<ElfImage> debug_;
  std::unique_ptr<ModuleRules> rules_;
};

}  // namespace

std::unique_ptr<LoadedModule> LoadElfModule(std::unique_ptr<ElfImage> image,
                                            const ModuleIdentity& identity,
                                            const SourceList& sources, const SearchPaths& paths) {
  return std::make_unique<ElfModule>(std::move(image), identity, sources, paths);
}

}  // namespace cairn
