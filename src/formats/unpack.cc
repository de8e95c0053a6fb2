#include "formats/unpack.h"

#define ZLIB_CONST
#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>
#include <zstd.h>

#include "base/error.h"
#include "base/text.h"

namespace cairn {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
constexpr std::string_view kZipMagic = "PK\x03\x04";
constexpr size_t kBlockBytes = 256 << 10;

void Append(Bytes more, Bytes packed, Unpacked& to) {
  CheckExpansion(packed.size(), to.content.size() + more.size());
  to.content += AsText(more);
}

Unpacked Gunzip(Bytes bytes) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) Fail("gzip: out of memory");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  Unpacked unpacked;
  std::vector<uint8_t> block(kBlockBytes);
  for (size_t offset = 0;;) {
    stream.next_in = bytes.data() + offset;
    stream.avail_in = std::min<size_t>(bytes.size() - offset, UINT32_MAX);
    stream.next_out = block.data();
    stream.avail_out = block.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    offset = stream.next_in - bytes.data();
    Append(Bytes(block).first(block.size() - stream.avail_out), bytes, unpacked);
    if (status == Z_STREAM_END && AsText(bytes.subspan(offset)).starts_with(kGzipMagic)) {
      inflateReset(&stream);
    } else if (status == Z_STREAM_END || status == Z_BUF_ERROR) {
      unpacked.cut_short = status == Z_BUF_ERROR;
      return unpacked;
    } else if (status != Z_OK) {
      Fail("gzip: {} at offset {}", stream.msg != nullptr ? stream.msg : "bad data", offset);
    }
  }
}

Unpacked Unzstd(Bytes bytes) {
  Unpacked unpacked;
  ZstdStream stream;
  stream.Add(bytes, [&](Bytes more) { Append(more, bytes, unpacked); });
  unpacked.cut_short = !stream.at_frame_end();
  return unpacked;
}

Unpacked Unzip(Bytes bytes, absl::FunctionRef<bool(Bytes)> wanted) {
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_read_new(), archive_read_free);
  const auto reject = [&] {
    const char* cause = archive_error_string(zip.get());
    Fail("zip: {} at offset {}", cause != nullptr ? cause : "bad data",
         archive_filter_bytes(zip.get(), -1));
  };
  archive_read_support_format_zip(zip.get());
  if (archive_read_open_memory(zip.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) reject();
  Unpacked largest;
  uint64_t expanded = 0;
  for (archive_entry* entry = nullptr; !largest.cut_short;) {
    const int found = archive_read_next_header(zip.get(), &entry);
    if (found != ARCHIVE_OK && found != ARCHIVE_WARN) break;
    Unpacked member;
    for (bool accepted = false;;) {
      const void* block = nullptr;
      size_t size = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(zip.get(), &block, &size, &offset);
      // A file that has lost its end has also lost the record that closes a zip file.
      member.cut_short =
          status < ARCHIVE_OK && AsText(bytes).rfind("PK\x05\x06") == std::string::npos;
      if (status < ARCHIVE_OK && !member.cut_short) reject();
      if (status != ARCHIVE_OK) break;
      CheckExpansion(bytes.size(), expanded += size);
      member.content.append(static_cast<const char*>(block), size);
      if (accepted || member.content.size() < kBlockBytes) continue;
      accepted = wanted(AsBytes(member.content));
      if (!accepted) break;
    }
    if (member.content.size() > largest.content.size() && wanted(AsBytes(member.content))) {
      largest = std::move(member);
    }
  }
  if (largest.content.empty()) Fail("the zip file holds no profile in a format that Cairn reads");
  return largest;
}

}  // namespace

void CheckExpansion(uint64_t packed, uint64_t expanded) {
  constexpr uint64_t kAlwaysAllowed = 256 << 20;
  constexpr uint64_t kMaxRatio = 200;
  constexpr uint64_t kMaxBytes = uint64_t{16} << 30;
  const uint64_t limit = std::clamp(packed * kMaxRatio, kAlwaysAllowed, kMaxBytes);
  if (expanded > limit) {
    Fail("{} of compressed data expand past the limit of {}; if that is right, unpack it first",
         ByteSize(packed), ByteSize(limit));
  }
}

bool IsPacked(Bytes bytes) {
  const std::string_view text = AsText(bytes);
  return text.starts_with(kGzipMagic) || text.starts_with(kZstdMagic) ||
         text.starts_with(kZipMagic);
}

Unpacked Unpack(Bytes bytes, absl::FunctionRef<bool(Bytes)> wanted) {
  if (AsText(bytes).starts_with(kGzipMagic)) return Gunzip(bytes);
  return AsText(bytes).starts_with(kZstdMagic) ? Unzstd(bytes) : Unzip(bytes, wanted);
}

ZstdStream::ZstdStream() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx), block_(kBlockBytes) {}

void ZstdStream::Add(Bytes packed, absl::FunctionRef<void(Bytes)> take) {
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  for (bool full = false; in.pos < in.size || (full && !at_frame_end_);) {
    ZSTD_outBuffer out{block_.data(), block_.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(status) != 0) {
      Fail("zstd: {} at offset {} of the stream", ZSTD_getErrorName(status), offset_ + in.pos);
    }
    at_frame_end_ = status == 0;
    full = out.pos == out.size;
    take(Bytes(block_).first(out.pos));
  }
  offset_ += packed.size();
}

}  // namespace cairn
