#include "formats/export.h"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>

#include "base/byte_reader.h"
#include "base/error.h"

namespace cairn {

void WriteGzipped(const std::function<void(const Sink&)>& write, const Sink& sink) {
  constexpr size_t kBlockBytes = 256 << 10;
  constexpr int kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    Fail("gzip: out of memory");
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  std::vector<uint8_t> block(kBlockBytes);
  const auto add = [&](std::string_view text, int flush) {
    stream.next_in = AsBytes(text).data();
    stream.avail_in = text.size();
    do {
      stream.next_out = block.data();
      stream.avail_out = block.size();
      deflate(&stream, flush);
      sink(AsText(Bytes(block).first(block.size() - stream.avail_out)));
    } while (stream.avail_out == 0);
  };
  write([&](std::string_view text) {
    for (size_t at = 0; at < text.size(); at += kBlockBytes)
      add(text.substr(at, kBlockBytes), Z_NO_FLUSH);
  });
  add({}, Z_FINISH);
}

}  // namespace cairn
