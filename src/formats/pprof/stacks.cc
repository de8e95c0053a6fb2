#include "formats/pprof/stacks.h"

#include <absl/strings/ascii.h>

#include <ranges>

#include "formats/foreign_frames.h"

namespace cairn::pprof {

const Stacks::Mapped& Stacks::MappingOf(uint64_t id) {
  const auto [entry, added] = mappings_.try_emplace(id);
  Mapped& mapped = entry->second;
  if (!added) return mapped;
  const auto found = message_.mappings.find(id);
  const Numbers mapping = found != message_.mappings.end() ? found->second : Numbers();
  const std::string path(message_.String(mapping[kMappingPath]));
  const auto* language =
      std::ranges::find(kLanguages, message_.String(mapping[kMappingBuildId]), &Language::name);
  const bool is_source = language != kLanguages.end();
  if (!is_source && (path.empty() || path == kLabelsPath)) {
    const uint8_t flags = path.empty() ? 0 : Frame::kLabel | Frame::kNoAddress;
    return mapped = {{.module = NamelessModule(builder_), .flags = flags}};
  }
  ModuleIdentity identity{is_source ? language->kind : ModuleKindOf(path), path,
                          std::string(message_.String(mapping[kMappingBuildId]))};
  absl::AsciiStrToLower(&identity.build_id);
  if (is_source || !IsUsableBuildId(identity.build_id)) identity.build_id.clear();
  mapped.first.module = builder_.AddModule(identity);
  if (identity.kind != ModuleKind::kFile && identity.kind != ModuleKind::kVdso) return mapped;
  const FileOffset offset(mapping[kMappingOffset]);
  const auto image = identity.build_id.empty() ? nullptr : FindBinary(identity, paths_);
  const auto address =
      image ? image->AddressOfMapping(offset, mapping[kMappingLimit] - mapping[kMappingStart])
            : std::nullopt;
  mapped.start = mapping[kMappingStart];
  mapped.first.address = address.value_or(ModuleAddress(offset.value));
  mapped.first.flags = address ? 0 : Frame::kFileOffset;
  return mapped;
}

Stacks::Place Stacks::Describe(uint64_t id) {
  const auto found = message_.locations.find(id);
  if (found == message_.locations.end()) {
    ++missing_;
    return {{StrayFrame(builder_, 0)}};
  }
  const Location& location = found->second;
  const Mapped mapped = MappingOf(location.mapping);
  Frame frame = mapped.first;
  frame.address = frame.address + (location.address - mapped.start);
  Place place;
  std::vector<Line> lines;
  for (const auto& [function_id, number] : std::views::reverse(location.lines)) {
    const auto function = message_.functions.find(function_id);
    if (function == message_.functions.end()) {
      ++missing_;
      continue;
    }
    const Numbers& texts = function->second;
    missing_ += std::max(texts[kFunctionName], texts[kFunctionSymbol]) >= message_.strings.size();
    std::string_view name = message_.String(texts[kFunctionName]);
    if (name.empty()) name = message_.String(texts[kFunctionSymbol]);
    if (name.empty()) continue;
    const auto [entry, added] = functions_.try_emplace({function_id, frame.module});
    if (added) entry->second = builder_.AddFunction(TidyFunctionName(name), frame.module);
    if (location.lines.size() == 1) place.end = EndOfMarker(name);
    lines.push_back({entry->second, builder_.String(message_.String(texts[kFunctionFile])),
                     static_cast<uint32_t>(number), !lines.empty()});
  }
  if (lines.empty() && builder_.profile().modules[frame.module].identity.path.empty()) {
    return {{StrayFrame(builder_, location.address)}};
  }
  if (!lines.empty() && location.address == 0) frame.flags |= Frame::kNoAddress;
  place.frames = ForeignFrames(builder_, frame, lines);
  return place;
}

StackId Stacks::Intern(std::span<const uint64_t> locations) {
  StackId stack = EmptyStack(locations.empty() ? StackEnd::kNotWalked : StackEnd::kRoot);
  constexpr size_t kMaxFramesForByte = 16;
  size_t depth = 0;
  for (const uint64_t id : std::views::reverse(locations)) {
    const auto [entry, added] = places_.try_emplace(id);
    if (added) entry->second = Describe(id);
    const Place& place = entry->second;
    if (place.end && depth == 0) {
      stack = EmptyStack(*place.end);
      continue;
    }
    depth += place.frames.size();
    if (depth > kMaxStackFrames)
      Fail("a stack has more than the limit of {} frames", kMaxStackFrames);
    if ((pushed_ += place.frames.size()) >
        kMaxStackFrames + kMaxFramesForByte * message_.whole.size()) {
      Fail("its stacks expand past the limit of {} frames for each byte", kMaxFramesForByte);
    }
    for (const FrameId frame : place.frames) stack = builder_.Push(stack, frame);
  }
  return stack;
}

}  // namespace cairn::pprof
