#include "formats/json/slabs.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>
#include <vector>

#include "base/error.h"

namespace cairn::json {
namespace {

constexpr std::string_view kSlabsMagic("\xdc\xdfJSLB\x01\0", 8);

enum SlabType : uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kFloat32,
  kFloat64,
  kInt64,
  kUint64,
  kJsonText,
};

class SlabJoiner {
 public:
  explicit SlabJoiner(Bytes file) : file_(file) {}

  std::string Join() && {
    ByteReader in(file_, "the JSLB header");
    in.Take(kSlabsMagic.size());
    const auto [version, count, root] = in.Read<std::array<uint32_t, 3>>();
    if (version != 1) Fail("it is JSLB of version {}, and only version 1 is read", version);
    for (uint32_t index = 0; index < count; ++index) slabs_.push_back(in.Read<Slab>());
    Append(root, 0);
    return std::move(text_);
  }

 private:
  struct Slab {
    uint32_t type;
    uint32_t offset;
    uint32_t size;
  };

  void Append(uint64_t index, int depth) {
    constexpr int kMaxDepth = 64;
    constexpr uint64_t kMaxUses = 4;
    if (index >= slabs_.size()) Fail("JSLB slab {} is referred to, but missing", index);
    if (depth > kMaxDepth) Fail("JSLB slabs nest deeper than the limit of {}", kMaxDepth);
    const auto [type, offset, size] = slabs_[index];
    if (uint64_t{offset} + size > file_.size()) {
      Fail("the file is cut short at offset {}, before the end of JSLB slab {}", file_.size(),
           index);
    }
    if ((used_bytes_ += size) > kMaxUses * file_.size()) {
      Fail("JSLB slabs repeat past the limit of {} times the file's size", kMaxUses);
    }
    const Bytes bytes = file_.subspan(offset, size);
    switch (type) {
      case kInt8: return AppendNumbers<int8_t>(bytes);
      case kUint8: return AppendNumbers<uint8_t>(bytes);
      case kInt16: return AppendNumbers<int16_t>(bytes);
      case kUint16: return AppendNumbers<uint16_t>(bytes);
      case kInt32: return AppendNumbers<int32_t>(bytes);
      case kUint32: return AppendNumbers<uint32_t>(bytes);
      case kFloat32: return AppendNumbers<float, double>(bytes);
      case kFloat64: return AppendNumbers<double>(bytes);
      case kInt64: return AppendNumbers<int64_t>(bytes);
      case kUint64: return AppendNumbers<uint64_t>(bytes);
      case kJsonText: return AppendJson(AsText(bytes), depth);
      default: Fail("JSLB slab {} has the unknown type {}", index, type);
    }
  }

  // A string would have its quotes escaped, so nothing inside one can match.
  void AppendJson(std::string_view json, int depth) {
    static const RE2 kReference(R"((\{\s*"\$s"\s*:\s*(\d{1,10})\s*\}))", RE2::Latin1);
    re2::StringPiece rest(json.data(), json.size());
    const char* start = rest.data();
    re2::StringPiece reference;
    for (uint64_t index = 0; RE2::FindAndConsume(&rest, kReference, &reference, &index);
         start = rest.data()) {
      text_.append(start, reference.data());
      Append(index, depth + 1);
    }
    text_.append(rest.data(), rest.size());
  }

  template <typename Stored, typename Shown = Stored>
  void AppendNumbers(Bytes bytes) {
    constexpr size_t kMaxTextBytes = UINT32_MAX;
    text_ += '[';
    for (ByteReader in(bytes, "a JSLB slab of numbers"); !in.done();) {
      const Shown number = in.Read<Stored>();
      text_ += std::isfinite(static_cast<double>(number)) ? fmt::to_string(+number) : "null";
      if (!in.done()) text_ += ',';
      if (text_.size() > kMaxTextBytes) Fail("JSLB slabs expand past JSON's limit of 4 GB");
    }
    text_ += ']';
  }

  Bytes file_;
  std::vector<Slab> slabs_;
  uint64_t used_bytes_ = 0;
  std::string text_;
};

}  // namespace

bool HasSlabs(Bytes start) { return AsText(start).starts_with(kSlabsMagic); }

std::string JoinSlabs(Bytes file) { return SlabJoiner(file).Join(); }

}  // namespace cairn::json
