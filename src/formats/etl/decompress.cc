#include "formats/etl/decompress.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/error.h"

namespace cairn::etl {
namespace {

constexpr size_t kShortestMatch = 3;

class Window {
 public:
  explicit Window(size_t size) : bytes_(size) {}

  size_t size() const { return filled_; }
  bool full() const { return filled_ == bytes_.size(); }
  void Put(uint8_t byte) { bytes_[filled_++] = byte; }
  // The copy may overlap what it writes.
  void Repeat(size_t distance, size_t length) {
    if (distance > filled_) Fail("its compressed data refers to bytes before their start");
    for (; length > 0 && !full(); --length) Put(bytes_[filled_ - distance]);
  }
  std::vector<uint8_t> Take() && { return std::move(bytes_); }

 private:
  std::vector<uint8_t> bytes_;
  size_t filled_ = 0;
};

// A length that has filled its bits, at `base`, goes on in whole bytes.
size_t ReadLongLength(ByteReader& in, size_t base) {
  const auto byte = in.Read<uint8_t>();
  if (byte != UINT8_MAX) return base + byte;
  const auto word = in.Read<uint16_t>();
  return word != 0 ? word : in.Read<uint32_t>();
}

void Xpress(ByteReader& in, Window& out) {
  std::optional<uint8_t> spare_nibble;
  while (!out.full()) {
    const auto flags = in.Read<uint32_t>();
    for (uint32_t bit = 1U << 31; bit != 0 && !out.full(); bit >>= 1) {
      if ((flags & bit) == 0) {
        out.Put(in.Read<uint8_t>());
        continue;
      }
      const auto match = in.Read<uint16_t>();
      size_t length = match & 7;
      if (length == 7) {
        const uint8_t nibbles = spare_nibble ? *spare_nibble : in.Read<uint8_t>();
        spare_nibble = spare_nibble ? std::nullopt : std::optional<uint8_t>(nibbles >> 4);
        length += nibbles & 15;
        if (length == 7 + 15) length = ReadLongLength(in, length);
      }
      out.Repeat((match >> 3) + 1, length + kShortestMatch);
    }
  }
}

constexpr int kLongestCode = 15;

struct HuffmanCode {
  uint16_t symbol = 0;
  uint8_t bits = 0;
};

// The code that starts each run of kLongestCode bits.
std::vector<HuffmanCode> ReadCodes(ByteReader& in) {
  constexpr uint16_t kSymbols = 512;
  const Bytes lengths = in.Take(kSymbols / 2);
  std::vector<HuffmanCode> codes;
  for (uint8_t bits = 1; bits <= kLongestCode; ++bits) {
    for (uint16_t symbol = 0; symbol < kSymbols && codes.size() <= 1 << kLongestCode; ++symbol) {
      if ((lengths[symbol / 2] >> (symbol % 2 * 4) & 15) != bits) continue;
      codes.insert(codes.end(), size_t{1} << (kLongestCode - bits), {symbol, bits});
    }
  }
  if (codes.size() != 1 << kLongestCode) in.Reject("the Huffman table is invalid");
  return codes;
}

void XpressHuffmanBlock(ByteReader& in, Window& out) {
  constexpr size_t kBlockBytes = 64 << 10;
  const std::vector<HuffmanCode> codes = ReadCodes(in);
  uint64_t ahead = 0;  // Its low `count` bits are still to be used.
  int count = 0;
  const auto refill = [&] {
    ahead = ahead << 16 | in.Read<uint16_t>();
    count += 16;
  };
  const auto peek = [&](int bits) { return ahead >> (count - bits) & ((uint64_t{1} << bits) - 1); };
  const auto drop = [&](int bits) {
    if ((count -= bits) < 16) refill();
  };
  refill();
  refill();
  for (const size_t end = out.size() + kBlockBytes; out.size() < end && !out.full();) {
    const auto [symbol, bits] = codes[peek(kLongestCode)];
    drop(bits);
    if (symbol <= UINT8_MAX) {
      out.Put(symbol);
      continue;
    }
    const size_t length = (symbol & 15) == 15 ? ReadLongLength(in, 15) : symbol & 15;
    const int distance_bits = symbol >> 4 & 15;
    out.Repeat((size_t{1} << distance_bits) + peek(distance_bits), length + kShortestMatch);
    drop(distance_bits);
  }
}

void Lznt1Chunk(ByteReader& in, Window& out) {
  constexpr uint16_t kCompressed = 0x8000;
  const auto header = in.Read<uint16_t>();
  ByteReader chunk = in.Slice((header & 0xfff) + 1);
  for (const size_t start = out.size(); !chunk.done() && !out.full();) {
    const uint8_t flags = (header & kCompressed) != 0 ? chunk.Read<uint8_t>() : 0;
    for (int bit = 0; bit < 8 && !chunk.done() && !out.full(); ++bit) {
      if ((flags >> bit & 1) == 0) {
        out.Put(chunk.Read<uint8_t>());
        continue;
      }
      // The distance gets as many bits as it can need at this place in the chunk.
      const int length_bits = 16 - std::clamp<int>(std::bit_width(out.size() - start - 1), 4, 12);
      const auto match = chunk.Read<uint16_t>();
      out.Repeat((match >> length_bits) + 1, (match & ((1 << length_bits) - 1)) + kShortestMatch);
    }
  }
}

}  // namespace

std::vector<uint8_t> Decompress(Compression algorithm, Bytes packed, size_t size) {
  ByteReader in(packed, "its compressed data");
  Window out(size);
  while (!out.full()) {
    switch (algorithm) {
      case Compression::kLznt1: Lznt1Chunk(in, out); break;
      case Compression::kXpress: Xpress(in, out); break;
      case Compression::kXpressHuffman: XpressHuffmanBlock(in, out); break;
      default: Fail("compression {} is unknown", static_cast<int>(algorithm));
    }
  }
  return std::move(out).Take();
}

}  // namespace cairn::etl
