#include "audit/verify/traced_process.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "binary/elf_symbols.h"
#include "symbols/demangle.h"
#include "symbols/elf_namer.h"

namespace cairn::verify {

TracedModule::TracedModule(std::unique_ptr<ElfImage> image, const SearchPaths& paths)
    : image_(std::move(image)), paths_(paths) {}

const ElfImage* TracedModule::DebugImage() {
  if (!debug_) debug_ = HasDwarf(*image_) ? nullptr : FindDebugImage(*image_, paths_);
  return debug_->get();
}

ModuleRules& TracedModule::Rules(const SourceList& sources) {
  std::unique_ptr<ModuleRules>& rules = rules_[&sources];
  if (!rules)
    rules = std::make_unique<ModuleRules>(*image_, sources, [this] { return DebugImage(); });
  return *rules;
}

AddressNames TracedModule::Name(ModuleAddress address) {
  if (!namer_) namer_ = std::make_unique<ElfNamer>(*image_, DebugImage(), paths_);
  return namer_->Name(address);
}

std::vector<ModuleAddress> TracedModule::FunctionsNamed(const std::string& name) {
  std::vector<ModuleAddress> found;
  for (const ElfImage* image : {&std::as_const(*image_), DebugImage()}) {
    for (const uint32_t table : {SHT_SYMTAB, SHT_DYNSYM}) {
      if (image == nullptr) break;
      for (const ElfSymbol& symbol : ReadCodeSymbols(*image, table)) {
        if (symbol.type == STT_GNU_IFUNC || symbol.name.find(".cold") != std::string::npos)
          continue;
        if (symbol.name == name || FunctionName(symbol.name) == name)
          found.push_back(symbol.address);
      }
    }
  }
  return found;
}

uint32_t TracedModules::Open(const MappedRegion& region) {
  const auto [entry, added] = indexes_.try_emplace({region.path, region.inode}, kNone);
  if (!added || (region.inode == 0 && region.path != "[vdso]")) return entry->second;
  try {
    std::unique_ptr<ElfImage> image =
        region.inode == 0 ? ElfImage::OwnVdso() : ElfImage::Open(region.path);
    if (!image || ArchitectureOf(image->machine()) != &HostArchitecture()) return kNone;
    modules_.emplace_back(std::move(image), paths_);
    return entry->second = modules_.size() - 1;
  } catch (const Error&) {
    return kNone;
  }
}

TracedProcess::TracedProcess(pid_t pid, TracedModules& modules)
    : pid_(pid),
      modules_(modules),
      memory_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDWR | O_CLOEXEC)) {
  if (!memory_ && errno == EACCES) FailWithErrno("cannot read the memory of process {}", pid);
  RereadMappings();
}

void TracedProcess::RereadMappings() {
  std::vector<MappedRegion> regions = ReadProcessMaps(pid_);
  if (regions.empty()) return;
  regions_ = std::move(regions);
  std::vector<Code> code;
  for (const MappedRegion& region : regions_) {
    if (!region.executable) continue;
    const uint32_t module = modules_.Open(region);
    const std::optional<ModuleAddress> start =
        module != TracedModules::kNone
            ? modules_[module].image().AddressOfMapping(region.offset, region.range.size())
            : std::nullopt;
    code.push_back({region.range, start.value_or(ModuleAddress(region.range.start.value)),
                    start ? module : TracedModules::kNone});
  }
  const auto identity = [](const Code& one) { return std::pair(one.range, one.module); };
  if (!std::ranges::equal(code, code_, {}, identity, identity)) {
    generation_ = modules_.NextGeneration();
  }
  code_ = std::move(code);
}

const TracedProcess::Code* TracedProcess::CodeAt(ProcessAddress address) const {
  const auto found =
      std::ranges::upper_bound(code_, address, {}, [](const Code& one) { return one.range.end; });
  return found != code_.end() && found->range.Contains(address) ? &*found : nullptr;
}

ProcessAddress TracedProcess::EndOfMapping(ProcessAddress address) const {
  const auto found = std::ranges::find_if(
      regions_, [&](const MappedRegion& region) { return region.range.Contains(address); });
  return found != regions_.end() ? found->range.end : address;
}

std::optional<uint64_t> TracedProcess::ReadWord(ProcessAddress address) const {
  const uint64_t number = address.value / kPageBytes;
  size_t index = pages_used_;
  while (index > 0 && pages_[index - 1].number != number) --index;
  if (index == 0) {
    index = ++pages_used_;
    if (pages_.size() < index) pages_.emplace_back();
    Page& page = pages_[index - 1];
    page.number = number;
    page.size = std::max<ssize_t>(0, pread(memory_.get(), page.bytes.data(), page.bytes.size(),
                                           static_cast<off_t>(number * kPageBytes)));
  }
  const Page& page = pages_[index - 1];
  uint64_t word = 0;
  if (address.value % kPageBytes + sizeof word > page.size) return std::nullopt;
  std::memcpy(&word, &page.bytes[address.value % kPageBytes], sizeof word);
  return word;
}

std::string TracedProcess::Read(ProcessAddress address, size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(
      0, pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address.value))));
  return bytes;
}

bool TracedProcess::Write(ProcessAddress address, std::string_view bytes) const {
  return pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address.value)) > 0;
}

std::optional<CodeLocation> SourcesView::Locate(ProcessAddress address) {
  const TracedProcess::Code* code = process_.CodeAt(address);
  if (code == nullptr) return std::nullopt;
  const bool generated = code->module == TracedModules::kNone;
  return CodeLocation{code->module, code->module_start + (address - code->range.start),
                      generated ? nullptr : &modules_[code->module].Rules(sources_), generated};
}

}  // namespace cairn::verify
