#include "symbols/windows/pdb_namer.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "binary/pe_image.h"
#include "symbols/demangle.h"

namespace cairn {
namespace {

constexpr auto kStartOf = [](const auto& item) { return item.range.start; };

template <typename T>
const T* Covering(const std::vector<T>& sorted, ModuleAddress address) {
  const auto next = std::ranges::upper_bound(sorted, address, {}, kStartOf);
  return next != sorted.begin() && next[-1].range.Contains(address) ? &next[-1] : nullptr;
}

void AddInlinedCalls(const PdbFunction& function, ModuleAddress address, AddressNames& names) {
  size_t depth = 0;
  for (const PdbInlinedCall& call : function.calls) {
    if (call.depth <= depth) return;
    const PdbLine* line = call.depth == depth + 1 ? Covering(call.lines, address) : nullptr;
    if (line == nullptr) continue;
    ++depth;
    if (!call.name.empty())
      names.lines.push_back({call.name, std::string(line->file), line->number});
  }
}

}  // namespace

const PdbModule& LoadPdbModule() {
  static const PdbModule* const kModule = [] {
    std::error_code ignored;
    const auto folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
    for (const char* place : {"libcairn-pdb.so", "../lib/cairn/libcairn-pdb.so"}) {
      if (!std::filesystem::exists(folder / place, ignored)) continue;
      void* library = dlopen((folder / place).c_str(), RTLD_LAZY | RTLD_LOCAL);
      if (library == nullptr) Fail("cannot load the PDB reader: {}", dlerror());
      const auto* module = static_cast<const PdbModule*>(dlsym(library, "cairn_pdb_module"));
      if (module != nullptr && module->version == PdbModule::kVersion) return module;
    }
    Fail(
        "cannot read PDBs: this version's libcairn-pdb.so is not in {0} or {0}/../lib/cairn; the "
        "Debian package has it, but the tarball does not",
        folder.string());
  }();
  return *kModule;
}

PdbNamer::PdbNamer(std::string path) : path_(std::move(path)) {
  const FileDescriptor file = OpenRegularFile(path_);
  if (!file) FailWithErrno("cannot open {}", path_);
  bytes_ = MappedFile::Private(file);
  if (!AsText(bytes_.bytes()).starts_with("Microsoft C/C++ MSF 7.00\r\n")) {
    Fail("{} is not a PDB of native code: it lacks the MSF 7.00 signature", path_);
  }
  const PdbModule& module = LoadPdbModule();
  try {
    file_.reset(module.open(bytes_.bytes()));
    identity_ = PdbIdentity(file_->Guid(), file_->Age());
    contributions_ = file_->Contributions();
  } catch (const std::exception& error) {
    throw Error(Describe(error));
  }
  std::erase_if(contributions_, [](const PdbContribution& part) { return part.range.empty(); });
  std::ranges::sort(contributions_, {}, kStartOf);
}

std::string PdbNamer::Describe(const std::exception& error) const {
  return fmt::format("cannot read the PDB {}: {}", path_, error.what());
}

const PdbUnit& PdbNamer::UnitAt(uint32_t index) {
  const auto [entry, added] = units_.try_emplace(index);
  PdbUnit& unit = entry->second;
  if (!added) return unit;
  unit = file_->ReadUnit(index);
  std::ranges::stable_sort(unit.functions, {}, kStartOf);
  std::ranges::stable_sort(unit.lines, {}, kStartOf);
  return unit;
}

// A public symbol has no size. It ends, at the latest, with the contribution that it is in.
void PdbNamer::NameFromPublics(ModuleAddress address, ModuleRange contribution,
                               AddressNames& names) {
  if (!publics_) {
    publics_.emplace();  // If they are damaged, they are not read again.
    *publics_ = file_->Publics();
    std::ranges::stable_sort(*publics_, {}, &PdbPublic::address);
  }
  const auto next = std::ranges::upper_bound(*publics_, address, {}, &PdbPublic::address);
  if (next == publics_->begin() || !contribution.Contains(next[-1].address)) return;
  names.lines.front().function = FunctionName(next[-1].name);
  names.function_start = next[-1].address;
}

AddressNames PdbNamer::Name(ModuleAddress address) {
  AddressNames names;
  const PdbContribution* contribution = Covering(contributions_, address);
  if (contribution == nullptr) return names;
  try {
    const PdbUnit& unit = UnitAt(contribution->unit);
    if (const PdbLine* line = Covering(unit.lines, address)) {
      names.lines.front() = {"", std::string(line->file), line->number};
    }
    if (const PdbFunction* function = Covering(unit.functions, address)) {
      names.lines.front().function = function->name;
      names.function_start = function->range.start;
      AddInlinedCalls(*function, address, names);
    } else {
      NameFromPublics(address, contribution->range, names);
    }
  } catch (const std::exception& error) {
    damage_ = Describe(error);
  }
  return names;
}

}  // namespace cairn
