#include "symbols/jit_symbols.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/error.h"

namespace cairn {
namespace {

constexpr uint64_t kLargestFunction = 64 << 20;
constexpr size_t kLongestName = 4096;

}  // namespace

JitSymbols::JitSymbols(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {
  std::erase_if(symbols_, [](const Symbol& symbol) {
    return symbol.range.empty() || symbol.range.size() > kLargestFunction || symbol.name.empty();
  });
  std::ranges::stable_sort(symbols_, {}, [](const Symbol& symbol) { return symbol.range.start; });
  for (const Symbol& symbol : symbols_) {
    reach_.push_back(reach_.empty() ? symbol.range.end : std::max(reach_.back(), symbol.range.end));
  }
}

JitSymbols JitSymbols::FromPerfMap(std::string_view text) {
  std::vector<Symbol> symbols;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    absl::string_view rest = line;
    const auto take_number = [&rest](uint64_t& number) {
      rest = absl::StripLeadingAsciiWhitespace(rest);
      const absl::string_view word = rest.substr(0, rest.find_first_of(" \t"));
      rest.remove_prefix(word.size());
      return absl::SimpleHexAtoi(word, &number);
    };
    ModuleAddress start;
    uint64_t size = 0;
    if (!take_number(start.value) || !take_number(size)) continue;
    symbols.push_back({{start, start + size},
                       std::string(absl::StripAsciiWhitespace(rest).substr(0, kLongestName)),
                       static_cast<uint64_t>(line.data() - text.data())});
  }
  return JitSymbols(std::move(symbols));
}

JitSymbols JitSymbols::FromJitDump(Bytes bytes) {
  constexpr uint32_t kMagic = 0x4a695444;
  enum : uint32_t { kCodeLoad, kCodeMove };
  struct RecordHeader {
    uint32_t type;
    uint32_t size;
    uint64_t time;
  };
  std::vector<Symbol> symbols;
  absl::flat_hash_map<uint64_t, size_t> by_index;
  try {
    ByteReader in(bytes, "a jitdump");
    const auto [magic, version, header_bytes] = in.Read<std::array<uint32_t, 3>>();
    if (magic != kMagic) in.Reject("wrong magic number");
    for (in.Seek(header_bytes); !in.done();) {
      const auto header = in.Read<RecordHeader>();
      ByteReader record = in.Slice(header.size - sizeof header);
      if (header.type != kCodeLoad && header.type != kCodeMove) continue;
      // The task, and then one or two addresses that the code is not at.
      record.Take((header.type == kCodeLoad ? 2 : 3) * sizeof(uint64_t));
      const auto [start, size, index] = record.Read<std::array<uint64_t, 3>>();
      Symbol symbol{{ModuleAddress(start), ModuleAddress(start + size)}, "", header.time};
      if (header.type == kCodeLoad) {
        symbol.name = record.CString().substr(0, kLongestName);
        by_index[index] = symbols.size();
      } else if (by_index.contains(index)) {
        symbol.name = symbols[by_index[index]].name;
      }
      symbols.push_back(std::move(symbol));
    }
  } catch (const Error&) {
    return JitSymbols(std::move(symbols));  // The runtime may be in the middle of a record.
  }
  return JitSymbols(std::move(symbols));
}

const JitSymbols::Symbol* JitSymbols::Find(ModuleAddress address, uint64_t before) const {
  constexpr size_t kMaxCandidates = 10'000;
  const auto rank = [before](const Symbol& symbol) {
    return std::pair(symbol.order < before, symbol.order < before ? symbol.order : ~symbol.order);
  };
  const Symbol* best = nullptr;
  const size_t end =
      std::ranges::upper_bound(symbols_, address, {},
                               [](const Symbol& symbol) { return symbol.range.start; }) -
      symbols_.begin();
  for (size_t i = end; i > 0 && reach_[i - 1] > address && end - i < kMaxCandidates; --i) {
    const Symbol& symbol = symbols_[i - 1];
    if (symbol.range.Contains(address) && (best == nullptr || rank(symbol) > rank(*best)))
      best = &symbol;
  }
  return best;
}

}  // namespace cairn
