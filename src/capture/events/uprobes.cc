#include "capture/events/uprobes.h"

#include <absl/strings/str_split.h>
#include <elf.h>
#include <link.h>

#include <filesystem>

#include "base/error.h"
#include "base/near_matches.h"
#include "binary/elf_symbols.h"
#include "symbols/debug_files.h"
#include "symbols/demangle.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUprobeType = "/sys/bus/event_source/devices/uprobe/type";

std::vector<std::string> SearchFolders() {
  std::vector<std::string> folders = {"."};
  for (const char* variable : {"PATH", "LD_LIBRARY_PATH"}) {
    const char* list = std::getenv(variable);
    for (const absl::string_view folder :
         absl::StrSplit(list != nullptr ? list : "", ':', absl::SkipEmpty())) {
      folders.emplace_back(folder);
    }
  }
  // The system's libraries are where the recorder's own came from.
  const auto add_folder = [](dl_phdr_info* library, size_t /*size*/, void* list) {
    static_cast<std::vector<std::string>*>(list)->push_back(
        fs::path(library->dlpi_name).parent_path());
    return 0;
  };
  dl_iterate_phdr(add_folder, &folders);
  return folders;
}

}  // namespace

std::map<ModuleAddress, FoundFunction> FindFunction(const ElfImage& image,
                                                    const std::string& function) {
  if (function.starts_with("0x"))
    return {{ModuleAddress(std::strtoull(function.c_str(), nullptr, 16)), {}}};
  std::vector<ElfSymbol> symbols = ReadCodeSymbols(image, SHT_DYNSYM);
  const std::unique_ptr<ElfImage> debug = FindDebugImage(image, {});
  std::ranges::copy(ReadCodeSymbols(debug ? *debug : image, SHT_SYMTAB),
                    std::back_inserter(symbols));
  std::map<ModuleAddress, FoundFunction> addresses;
  std::vector<std::string> names;
  for (const ElfSymbol& symbol : symbols) {
    // A function's cold part is jumped to, not called.
    if (symbol.name.find(".cold") != std::string_view::npos) continue;
    names.push_back(FunctionName(symbol.name));
    if (symbol.name != function && names.back() != function) continue;
    if (symbol.type == STT_GNU_IFUNC) {
      Fail("{} is chosen when {} is loaded (an IFUNC); probe one of its versions", function,
           image.path());
    }
    addresses[symbol.address] = {std::string(symbol.name), symbol.size,
                                 symbol.binding == STB_LOCAL};
  }
  if (addresses.empty()) {
    const bool is_stripped = !debug && image.FindSection(".symtab") == nullptr;
    Fail("{} has no function {}{}{}", image.path(), function,
         is_stripped ? " among those that it exports, and is stripped" : "",
         DidYouMean(function, names));
  }
  return addresses;
}

std::string LocateBinary(const std::string& name) {
  std::error_code error;
  if (name.find('/') != std::string::npos) return fs::absolute(name, error);
  const std::string library = name.substr(0, name.find(".so")) + ".so.";
  for (const std::string& folder : SearchFolders()) {
    const fs::path exact = fs::path(folder) / name;
    // A plain libNAME.so may be a linker script.
    if (!name.ends_with(".so") && fs::is_regular_file(exact, error))
      return fs::absolute(exact, error);
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      if (entry->path().filename().string().starts_with(library))
        return fs::absolute(*entry, error);
    }
    if (fs::is_regular_file(exact, error)) return fs::absolute(exact, error);
  }
  Fail("cannot find the binary {}; give its path", name);
}

std::optional<uint32_t> UprobeEventType() {
  const std::optional<std::string> type = ReadFile(kUprobeType);
  return type ? std::optional<uint32_t>(std::stoul(*type)) : std::nullopt;
}

UprobeRecipe FindUprobe(const std::string& text) {
  const size_t last_slash = text.rfind('/');
  const size_t colon = text.find(':', last_slash == std::string::npos ? 0 : last_slash);
  if (colon == std::string::npos || colon == 0 || colon + 1 == text.size()) {
    throw UsageError(fmt::format("'uprobe:{}' is not of the form uprobe:BINARY:FUNCTION", text));
  }
  UprobeRecipe recipe{LocateBinary(text.substr(0, colon))};
  const std::unique_ptr<ElfImage> image = ElfImage::Open(recipe.binary);
  for (const auto& [address, found] : FindFunction(*image, text.substr(colon + 1))) {
    const Segment* segment = image->SegmentAt(address);
    if (segment == nullptr || !segment->executable)
      Fail("{} has no code at {:#x}", recipe.binary, address.value);
    recipe.offsets.push_back(segment->offset + (address - segment->range.start));
  }
  return recipe;
}

void AddUprobe(const WantedEvent& wanted, const UprobeRecipe& recipe, TraceContext& context) {
  const std::optional<uint32_t> type = UprobeEventType();
  if (!type)
    Fail("cannot record {}: this kernel has no uprobes (CONFIG_UPROBE_EVENTS)", wanted.name);
  const KindId kind = context.ingest.builder().AddKind({wanted.name});
  Probe probe{.name = wanted.name,
              .attributes = {.type = *type},
              .user_stack = wanted.with_stack,
              .kernel_stack = false,
              .kinds = {kind},
              .uprobe_binary = recipe.binary,
              .cheaper_choice =
                  "sample with --stackwalk Profile, or probe a function that is called less often"};
  probe.attributes.sample_period = 1;
  probe.handle = [&ingest = context.ingest, kind](const RawEvent& event) {
    ingest.AddEvent(kind, event.stack, event.cpu, {});
  };
  for (const FileOffset offset : recipe.offsets) {
    probe.attributes.probe_offset = offset.value;
    context.probes.push_back(probe);
  }
}

}  // namespace cairn
