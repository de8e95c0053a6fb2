#include "ingest/pe_module.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <filesystem>

#include "profile/facts.h"
#include "symbols/windows/pe_namer.h"
#include "unwind/module/pe_rules.h"

namespace cairn {
namespace {

class PeModule : public LoadedModule {
 public:
  PeModule(std::unique_ptr<PeImage> image, ModuleIdentity identity, std::string pdb_name,
           const SourceList& sources, const SearchPaths& paths)
      : image_(std::move(image)),
        identity_(std::move(identity)),
        pdb_name_(std::move(pdb_name)),
        sources_(sources),
        paths_(paths) {
    if (image_) {
      identity_.path = std::filesystem::absolute(image_->path());
      identity_.build_id = image_->build_id();
      pdb_name_ = image_->pdb_name();
    } else if (pdb_name_.empty()) {
      pdb_name_ = std::filesystem::path(identity_.FileName()).replace_extension(".pdb");
    }
  }

  const Image* image() const override { return image_.get(); }
  ModuleRules* RulesIfLoaded() const override { return rules_.get(); }
  bool ChangedOnDisk() const override { return image_ && image_->ChangedOnDisk(); }

  ModuleRules* Rules() override {
    if (!rules_ && image_) rules_ = RulesOfPe(*image_, sources_);
    return rules_.get();
  }

  std::unique_ptr<Namer> OpenNamer() override {
    problems_.clear();
    std::unique_ptr<PdbNamer> pdb = FindPdb(pdb_name_, identity_, paths_, problems_);
    pdb_ = pdb.get();
    const PeImage* image = ChangedOnDisk() ? nullptr : image_.get();
    if (image == nullptr && !pdb) return nullptr;
    return std::make_unique<PeNamer>(image, std::move(pdb),
                                     image != nullptr ? FunctionStarts(*image, Rules()) : nullptr,
                                     paths_);
  }

  std::vector<std::string> NamingProblems() override {
    return pdb_ != nullptr && !pdb_->damage().empty() ? std::vector{pdb_->damage()} : problems_;
  }

  std::string NamingAdvice() override {
    if (const auto problems = NamingProblems(); !problems.empty()) return problems.front();
    if (pdb_ != nullptr) return "its PDB does not name all of its functions";
    if (identity_.build_id.empty() || pdb_name_.empty()) {
      return image_ ? "the binary is stripped, and names no PDB; build it with debug info"
                    : "the binary is missing or was replaced; give its folder with --symbols";
    }
    return fmt::format("{} ({}) is missing; give its folder with --symbols, or set _NT_SYMBOL_PATH",
                       pdb_name_, absl::AsciiStrToUpper(identity_.build_id));
  }

 private:
  std::unique_ptr<PeImage> image_;
  ModuleIdentity identity_;
  std::string pdb_name_;
  const SourceList& sources_;
  const SearchPaths& paths_;
  std::unique_ptr<ModuleRules> rules_;
  const PdbNamer* pdb_ = nullptr;  // The namer owns it.
  std::vector<std::string> problems_;
};

}  // namespace

void NotePdbName(ProfileBuilder& builder, const std::string& build_id, std::string_view path) {
  if (build_id.empty()) return;
  builder.SetFact("pdb." + build_id, std::string(path.substr(path.find_last_of("/\\") + 1)));
}

std::string NotedPdbName(const Profile& profile, const std::string& build_id) {
  return std::string(facts::Text(profile, "pdb." + build_id));
}

std::unique_ptr<LoadedModule> LoadPeModule(std::unique_ptr<PeImage> image, ModuleIdentity identity,
                                           std::string pdb_name, const SourceList& sources,
                                           const SearchPaths& paths) {
  return std::make_unique<PeModule>(std::move(image), std::move(identity), std::move(pdb_name),
                                    sources, paths);
}

}  // namespace cairn
