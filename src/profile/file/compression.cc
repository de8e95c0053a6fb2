#include "profile/file/compression.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "base/error.h"

namespace cairn {

std::vector<uint8_t> Compress(Bytes raw, int level, size_t piece_bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> kContext(
      ZSTD_createCCtx(), &ZSTD_freeCCtx);
  ZSTD_CCtx_reset(kContext.get(), ZSTD_reset_session_only);
  ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setPledgedSrcSize(kContext.get(), raw.size());
  constexpr size_t kRoomForPiece = 16;
  std::vector<uint8_t> frame(ZSTD_compressBound(raw.size()) +
                             raw.size() / piece_bytes * kRoomForPiece);
  ZSTD_outBuffer out{frame.data(), frame.size(), 0};
  do {
    ZSTD_inBuffer piece{raw.data(), std::min(raw.size(), piece_bytes), 0};
    raw = raw.subspan(piece.size);
    const size_t left =
        ZSTD_compressStream2(kContext.get(), &out, &piece, raw.empty() ? ZSTD_e_end : ZSTD_e_flush);
    if (left != 0) Fail("cannot compress: {}", ZSTD_getErrorName(left));
  } while (!raw.empty());
  frame.resize(out.pos);
  return frame;
}

Bytes Decompress(Bytes frame, std::span<uint8_t> room) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> kContext(
      ZSTD_createDCtx(), &ZSTD_freeDCtx);
  const size_t size =
      ZSTD_decompressDCtx(kContext.get(), room.data(), room.size(), frame.data(), frame.size());
  if (ZSTD_isError(size) != 0) Fail("a chunk does not decompress");
  return room.first(size);
}

uint32_t Checksum(Bytes bytes, uint32_t before) {
  // zlib takes a null pointer as a request for its starting value.
  return bytes.empty() ? before : crc32_z(before, bytes.data(), bytes.size());
}

}  // namespace cairn
