#include "machine/binaries/generated_code.h"

#include <algorithm>

#include "symbols/jit_symbols.h"

namespace cairn {
namespace {

constexpr uint64_t kBytesBefore = 4 << 10;
constexpr uint64_t kBytesAfter = 16 << 10;
constexpr uint64_t kComparedBytes = 48;
constexpr Nanoseconds kTrustedFor = 2 * kMillisecond;
constexpr size_t kMaxWindows = 400;
constexpr int kVersionShift = 56;

ModuleRange Around(ModuleAddress address, uint64_t before, uint64_t after, ModuleRange limit) {
  return ModuleRange{address - std::min(before, address.value), address + after}.Within(limit);
}

}  // namespace

class GeneratedCode::Window : public Image {
 public:
  Window(ModuleAddress start, std::vector<uint8_t> bytes, const Architecture& architecture,
         const SourceList& sources)
      : bytes_(std::move(bytes)) {
    segments_.push_back(
        {.range = {start, start + bytes_.size()}, .bytes = bytes_, .executable = true});
    rules_.emplace(*this, sources,
                   ModuleRules::Setup{.architecture = &architecture, .generated = true});
  }

  ModuleRules& rules() { return *rules_; }
  bool Holds(ModuleAddress start, Bytes bytes) const {
    return AsText(CodeAt(start)).starts_with(AsText(bytes));
  }

 private:
  std::vector<uint8_t> bytes_;
  std::optional<ModuleRules> rules_;
};

class GeneratedCode::FrameNamer : public Namer {
 public:
  explicit FrameNamer(GeneratedCode& code)
      : code_(code),
        from_map_(JitSymbols::FromPerfMap(code.files_->ReadPerfMap())),
        from_dump_(JitSymbols::FromJitDump(code.files_->MapJitDump().bytes())) {}

  AddressNames Name(ModuleAddress versioned) override {
    const Sighting sighting = SightingOf(versioned);
    const ModuleAddress address(versioned.value & ((uint64_t{1} << kVersionShift) - 1));
    const JitSymbols::Symbol* symbol = from_dump_.Find(address, sighting.time);
    if (symbol == nullptr) symbol = from_map_.Find(address, sighting.perf_map_bytes);
    if (symbol == nullptr)
      return {.function_start = sighting.function.value != 0 ? sighting.function : address};
    return {{{symbol->name}}, symbol->range.start};
  }

 private:
  Sighting SightingOf(ModuleAddress versioned) {
    const std::unique_lock lock = code_.LockCode();
    const auto found = code_.sightings_.find(versioned);
    return found != code_.sightings_.end() ? found->second : Sighting();
  }

  GeneratedCode& code_;
  JitSymbols from_map_;
  JitSymbols from_dump_;
};

GeneratedCode::GeneratedCode(uint32_t number, uint32_t pid, Processes& processes,
                             const MachineOptions& options)
    : Binary({.kind = ModuleKind::kGenerated, .path = "[generated]", .fingerprint = number}),
      architecture_(*options.architecture),
      sources_(options.sources),
      memory_(processes.OpenMemory(pid)),
      files_(processes.OpenJitFiles(pid)) {}

GeneratedCode::~GeneratedCode() = default;

std::vector<uint8_t> GeneratedCode::Read(ModuleRange range) const {
  std::vector<uint8_t> bytes(range.size());
  bytes.resize(memory_->Read(ProcessAddress(range.start.value), bytes));
  return bytes;
}

std::shared_ptr<GeneratedCode::Window> GeneratedCode::ReadWindow(ModuleAddress address,
                                                                 ModuleRange mapping) const {
  const ModuleRange range = Around(address, kBytesBefore, kBytesAfter, mapping);
  std::vector<uint8_t> bytes = Read(range);
  if (bytes.size() <= address - range.start) return nullptr;
  return std::make_shared<Window>(range.start, std::move(bytes), architecture_, sources_);
}

std::shared_ptr<ModuleRules> GeneratedCode::RulesAt(ModuleAddress address, ModuleRange mapping,
                                                    Nanoseconds mapped_at, Nanoseconds time) {
  if (!memory_) return nullptr;
  DropWindowsIfMany();
  Place& place = places_[address];
  if (place.checked <= mapped_at || place.checked + kTrustedFor < time) {
    place.checked = time;
    const ModuleRange near = Around(address, kComparedBytes / 4, kComparedBytes, mapping);
    // Once the process has gone, this is empty, and what was read before still holds.
    const std::vector<uint8_t> now = Read(near);
    if (!place.window || !place.window->Holds(near.start, now)) {
      if (place.window) ++place.version;
      std::shared_ptr<Window>& latest = latest_windows_[address.value / kPageBytes];
      if (!latest || !latest->Holds(near.start, now) || latest->CodeAt(address).empty()) {
        latest = ReadWindow(address, mapping);
        ++windows_read_;
      }
      place.window = latest;
    }
  }
  if (!place.window) return nullptr;
  return {place.window, &place.window->rules()};
}

ModuleAddress GeneratedCode::FrameAddress(ModuleAddress address, Nanoseconds time) {
  if (!files_) return address;
  const Place& place = places_[address];
  const ModuleAddress versioned = address + (uint64_t{place.version} << kVersionShift);
  if (!sightings_.contains(versioned)) {
    const auto function = place.window ? place.window->rules().FunctionAt(address) : std::nullopt;
    sightings_[versioned] = {time, files_->PerfMapBytes(), function ? function->start : address};
  }
  return versioned;
}

void GeneratedCode::DropWindowsIfMany() {
  if (windows_read_ < kMaxWindows) return;
  windows_read_ = 0;
  latest_windows_.clear();
  for (auto& [address, place] : places_) place = {.version = place.version};
}

std::unique_ptr<Namer> GeneratedCode::OpenNamer() {
  return files_ ? std::make_unique<FrameNamer>(*this) : nullptr;
}

}  // namespace cairn
