#include "ingest/generated_module.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/mapped_file.h"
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

class GeneratedModule::Window : public Image {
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

class GeneratedModule::FrameNamer : public Namer {
 public:
  explicit FrameNamer(GeneratedModule& module)
      : sightings_(module.sightings_),
        from_map_(JitSymbols::FromPerfMap(module.files_.ReadPerfMap())),
        from_dump_(JitSymbols::FromJitDump(
            module.files_.jit_dump() ? MappedFile::Private(module.files_.jit_dump()).bytes()
                                     : Bytes())) {}

  AddressNames Name(ModuleAddress versioned) override {
    const auto found = sightings_.find(versioned);
    const Sighting sighting = found != sightings_.end() ? found->second : Sighting();
    const ModuleAddress address(versioned.value & ((uint64_t{1} << kVersionShift) - 1));
    const JitSymbols::Symbol* symbol = from_dump_.Find(address, sighting.time);
    if (symbol == nullptr) symbol = from_map_.Find(address, sighting.perf_map_bytes);
    if (symbol == nullptr)
      return {.function_start = sighting.function.value != 0 ? sighting.function : address};
    return {{{symbol->name}}, symbol->range.start};
  }

 private:
  const absl::flat_hash_map<ModuleAddress, Sighting>& sightings_;
  JitSymbols from_map_;
  JitSymbols from_dump_;
};

GeneratedModule::GeneratedModule(uint32_t pid, const Architecture& architecture,
                                 const SourceList& sources)
    : architecture_(architecture),
      sources_(sources),
      memory_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)),
      files_(pid) {}

GeneratedModule::~GeneratedModule() = default;

std::vector<uint8_t> GeneratedModule::Read(ModuleRange range) const {
  std::vector<uint8_t> bytes(range.size());
  const auto offset = static_cast<off_t>(range.start.value);
  bytes.resize(std::max<ssize_t>(pread(memory_.get(), bytes.data(), bytes.size(), offset), 0));
  return bytes;
}

std::shared_ptr<GeneratedModule::Window> GeneratedModule::ReadWindow(ModuleAddress address,
                                                                     ModuleRange mapping) const {
  const ModuleRange range = Around(address, kBytesBefore, kBytesAfter, mapping);
  std::vector<uint8_t> bytes = Read(range);
  if (bytes.size() <= address - range.start) return nullptr;
  return std::make_shared<Window>(range.start, std::move(bytes), architecture_, sources_);
}

ModuleRules* GeneratedModule::RulesAt(ModuleAddress address, ModuleRange mapping,
                                      Nanoseconds time) {
  Place& place = places_[address];
  if (place.checked == 0 || place.checked + kTrustedFor < time) {
    place.checked = time;
    const ModuleRange near = Around(address, kComparedBytes / 4, kComparedBytes, mapping);
    // Once the process has gone, this is empty, and what was read before still holds.
    const std::vector<uint8_t> now = Read(near);
    if (!place.window || !place.window->Holds(near.start, now)) {
      if (place.window) ++place.version;
      std::shared_ptr<Window>& latest = latest_windows_[address.value / kPageBytes];
      replaced_.push_back(place.window);
      if (!latest || !latest->Holds(near.start, now) || latest->CodeAt(address).empty()) {
        replaced_.push_back(std::exchange(latest, ReadWindow(address, mapping)));
        ++windows_read_;
      }
      place.window = latest;
    }
  }
  return place.window ? &place.window->rules() : nullptr;
}

ModuleAddress GeneratedModule::FrameAddress(ModuleAddress address, Nanoseconds time) {
  const Place& place = places_[address];
  const ModuleAddress versioned = address + (uint64_t{place.version} << kVersionShift);
  if (!sightings_.contains(versioned)) {
    const auto function = place.window ? place.window->rules().FunctionAt(address) : std::nullopt;
    sightings_[versioned] = {time, files_.PerfMapBytes(), function ? function->start : address};
  }
  return versioned;
}

void GeneratedModule::Tidy() {
  replaced_.clear();
  if (windows_read_ < kMaxWindows) return;
  windows_read_ = 0;
  latest_windows_.clear();
  for (auto& [address, place] : places_) place = {.version = place.version};
}

bool GeneratedModule::RetireIfGone() {
  // The read fails while the process lives, since nothing is mapped there, and is empty afterwards.
  if (char byte = 0; memory_ && pread(memory_.get(), &byte, 1, 0) != 0) return false;
  memory_ = {};
  files_.Settle();
  places_ = {};
  latest_windows_ = {};
  return true;
}

std::unique_ptr<Namer> GeneratedModule::OpenNamer() { return std::make_unique<FrameNamer>(*this); }

}  // namespace cairn
