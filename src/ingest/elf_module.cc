#include "ingest/elf_module.h"

#include "symbols/elf_namer.h"

namespace cairn {
namespace {

class ElfModule : public LoadedModule {
 public:
  ElfModule(std::unique_ptr<ElfImage> image, std::string build_id, const SourceList& sources,
            const SearchPaths& paths)
      : image_(std::move(image)),
        build_id_(std::move(build_id)),
        sources_(sources),
        paths_(paths) {}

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
    const ElfImage* image = Usable() ? image_.get() : DebugImage();
    return image != nullptr ? std::make_unique<ElfNamer>(*image, DebugImage(), paths_) : nullptr;
  }

  std::string NamingAdvice() override {
    if (!Usable()) return "the binary is missing or was replaced; give its folder with --symbols";
    if (image_->truncated()) return "the binary is cut short; give a whole one with --symbols";
    return "the binary is stripped; install its debug symbols, or give them with --symbols";
  }

 private:
  bool Usable() const { return image_ && !image_->ChangedOnDisk(); }

  const ElfImage* DebugImage() {
    if (!std::exchange(searched_, true)) {
      if (!Usable()) {
        debug_ = FindDebugImage(build_id_, paths_);
      } else if (!HasDwarf(*image_)) {
        debug_ = FindDebugImage(*image_, paths_);
      }
    }
    return debug_.get();
  }

  std::unique_ptr<ElfImage> image_;
  std::string build_id_;
  const SourceList& sources_;
  const SearchPaths& paths_;
  bool searched_ = false;
  std::unique_ptr<ElfImage> debug_;
  std::unique_ptr<ModuleRules> rules_;
};

}  // namespace

std::unique_ptr<LoadedModule> LoadElfModule(std::unique_ptr<ElfImage> image,
                                            const ModuleIdentity& identity,
                                            const SourceList& sources, const SearchPaths& paths) {
  return std::make_unique<ElfModule>(std::move(image), identity.build_id, sources, paths);
}

}  // namespace cairn
