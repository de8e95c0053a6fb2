#include "binary/pe_symbols.h"

#include "base/error.h"

namespace cairn {
namespace {

using Directory = PeImage::Directory;

constexpr size_t kMaxImports = 1 << 18;

template <typename T>
std::vector<T> UntilDamage(auto read) {
  std::vector<T> found;
  try {
    read(found);
  } catch (const Error&) {
    return found;
  }
  return found;
}

ByteReader At(const PeImage& image, uint32_t address) {
  return {image.BytesAt(ModuleAddress(address)), "a table of a PE file"};
}

std::string_view CoffName(const PeImage& image, Bytes field) {
  ByteReader in(field, "a COFF symbol");
  if (in.Read<uint32_t>() == 0) return image.CoffString(in.Read<uint32_t>());
  return AsText(field).substr(0, AsText(field).find('\0'));
}

}  // namespace

std::vector<PeSymbol> ReadExports(const PeImage& image) {
  auto exports = UntilDamage<PeSymbol>([&](std::vector<PeSymbol>& found) {
    constexpr uint64_t kCountsAt = 20;
    constexpr uint32_t kMaxOrdinals = 1 << 16;
    ByteReader header(image.Contents(Directory::kExports), "the exports");
    header.Seek(kCountsAt);
    const auto [count, name_count, addresses_at, names_at, ordinals_at] =
        header.Read<std::array<uint32_t, 5>>();
    ByteReader addresses = At(image, addresses_at);
    for (uint32_t i = 0; i < std::min(count, kMaxOrdinals); ++i) {
      found.push_back({ModuleAddress(addresses.Read<uint32_t>()), "", true});
    }
    ByteReader names = At(image, names_at);
    ByteReader ordinals = At(image, ordinals_at);
    for (uint32_t i = 0; i < name_count; ++i) {
      const std::string_view name = image.StringAt(ModuleAddress(names.Read<uint32_t>()));
      const auto index = ordinals.Read<uint16_t>();
      if (index < found.size() && found[index].name.empty()) found[index].name = name;
    }
  });
  // An address inside the directory is the name of a function in another library.
  std::erase_if(exports, [&](const PeSymbol& symbol) {
    return image.CodeAt(symbol.address).empty() ||
           image.RangeOf(Directory::kExports).Contains(symbol.address);
  });
  return exports;
}

std::vector<PeSymbol> ReadCoffSymbols(const PeImage& image) {
  return UntilDamage<PeSymbol>([&](std::vector<PeSymbol>& found) {
    constexpr uint16_t kFunctionType = 0x20;
    constexpr uint8_t kExternal = 2;
    constexpr uint8_t kStatic = 3;
    constexpr uint64_t kRecordBytes = 18;
    for (ByteReader in(image.coff_symbols(), "the COFF symbols"); !in.done();) {
      const std::string_view name = CoffName(image, in.Take(8));
      const auto offset = in.Read<uint32_t>();
      const auto [number, type] = in.Read<std::array<uint16_t, 2>>();
      const auto [storage, extra_records] = in.Read<std::array<uint8_t, 2>>();
      in.Take(extra_records * kRecordBytes);
      if (number == 0 || number > image.sections().size() || name.empty()) continue;
      const ModuleAddress address = image.sections()[number - 1].range.start + offset;
      const bool is_function = type == kFunctionType;
      // Sections and the labels inside a function have dots in their names.
      const bool is_plain = storage == kStatic && name.find_first_of(".$") == std::string::npos;
      if ((is_function || is_plain || storage == kExternal) && !image.CodeAt(address).empty()) {
        found.push_back({address, name, is_function});
      }
    }
  });
}

std::vector<PeSymbol> ReadImports(const PeImage& image) {
  return UntilDamage<PeSymbol>([&](std::vector<PeSymbol>& found) {
    constexpr uint64_t kHintBytes = 2;
    for (ByteReader libraries(image.Contents(Directory::kImports), "the imports");;) {
      const auto [names_at, time, forwarder, library, slots_at] =
          libraries.Read<std::array<uint32_t, 5>>();
      if (slots_at == 0) return;
      ByteReader names = At(image, names_at != 0 ? names_at : slots_at);
      ModuleAddress slot(slots_at);
      for (uint64_t name = 0; (name = names.Read<uint64_t>()) != 0; slot = slot + sizeof name) {
        if (found.size() == kMaxImports) return;
        found.push_back({slot, image.StringAt(ModuleAddress(name + kHintBytes)), true});
      }
    }
  });
}

std::vector<ModuleAddress> ReadCodePointers(const PeImage& image) {
  return UntilDamage<ModuleAddress>([&](std::vector<ModuleAddress>& found) {
    constexpr int kWholeWord = 10;
    constexpr int kOffsetBits = 12;
    for (ByteReader in(image.Contents(Directory::kRelocations), "the relocations"); !in.done();) {
      const auto [page, size] = in.Read<std::array<uint32_t, 2>>();
      for (ByteReader block = in.Slice(size - 2 * sizeof(uint32_t)); !block.done();) {
        const auto entry = block.Read<uint16_t>();
        if (entry >> kOffsetBits != kWholeWord) continue;
        const auto pointer = At(image, page + entry % kPageBytes).Read<uint64_t>();
        const ModuleAddress target(pointer - image.preferred_base());
        if (!image.CodeAt(target).empty()) found.push_back(target);
      }
    }
  });
}

}  // namespace cairn
