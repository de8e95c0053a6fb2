#include "machine/cache/cached_namer.h"

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "base/byte_writer.h"
#include "base/error.h"

namespace cairn {
namespace {

// An entry is a run of records, so new ones are only added to its end. A record is a zero and a
// text, or else a count of lines and one address's names, which refer to the texts by number.
class CachedNamer : public Namer {
 public:
  CachedNamer(FactCache& cache, std::string key, std::function<std::unique_ptr<Namer>()> open,
              std::function<bool()> is_unchanged)
      : cache_(cache),
        key_(std::move(key)),
        open_(std::move(open)),
        is_unchanged_(std::move(is_unchanged)) {
    // Addresses that are no longer asked for must not stay for ever.
    constexpr size_t kMostEntryBytes = 16 << 20;
    entry_ = cache.Read(key_).value_or("");
    try {
      if (entry_.size() < kMostEntryBytes) {
        Index();
        return;
      }
    } catch (const Error&) {
      texts_.clear();
      offsets_.clear();
    }
    entry_.clear();
  }

  ~CachedNamer() override {
    if (added_.size() == 0 || !real_->Problem().empty() || !is_unchanged_()) return;
    cache_.TryWrite(key_, [&] {
      return std::move(ByteWriter().Append(AsBytes(entry_)).Append(added_.bytes()));
    });
  }

  AddressNames Name(ModuleAddress address) override {
    if (const auto found = offsets_.find(address); found != offsets_.end()) {
      ByteReader in(AsBytes(entry_).subspan(found->second), "cached names");
      return ReadNames(in);
    }
    if (!real_) {
      real_ = open_();
      for (const std::string_view text : texts_) numbers_.emplace(text, numbers_.size());
    }
    AddressNames names = real_->Name(address);
    Add(address, names);
    return names;
  }

  std::string Problem() const override { return real_ ? real_->Problem() : ""; }

 private:
  enum Flag : uint8_t { kHasStart = 1, kMayBeNeighbours = 2 };

  void Index() {
    for (ByteReader in(AsBytes(entry_), "cached names"); !in.done();) {
      const size_t offset = in.offset();
      const uint64_t lines = in.Uleb();
      if (lines == 0) {
        texts_.push_back(AsText(in.Take(in.Uleb())));
        continue;
      }
      offsets_[ModuleAddress(in.Uleb())] = offset;
      for (uint64_t left = 3 + 3 * lines; left > 0; --left) in.Uleb();
    }
  }

  AddressNames ReadNames(ByteReader& in) const {
    const auto text = [&] { return std::string(texts_.at(in.Uleb())); };
    AddressNames names;
    names.lines.resize(in.Uleb());
    in.Uleb();
    const uint64_t flags = in.Uleb();
    const ModuleAddress start(in.Uleb());
    if ((flags & kHasStart) != 0) names.function_start = start;
    names.may_be_neighbours = (flags & kMayBeNeighbours) != 0;
    names.end_of_named_code = ModuleAddress(in.Uleb());
    for (SourceLine& line : names.lines) line = {text(), text(), static_cast<uint32_t>(in.Uleb())};
    return names;
  }

  uint64_t NumberOf(const std::string& text) {
    const auto [entry, added] = numbers_.try_emplace(text, numbers_.size());
    if (added) added_.Uleb(0).Uleb(text.size()).Append(AsBytes(text));
    return entry->second;
  }

  void Add(ModuleAddress address, const AddressNames& names) {
    ByteWriter record;
    record.Uleb(names.lines.size()).Uleb(address.value);
    record.Uleb((names.function_start ? kHasStart : 0) |
                (names.may_be_neighbours ? kMayBeNeighbours : 0));
    record.Uleb(names.function_start.value_or(ModuleAddress()).value);
    record.Uleb(names.end_of_named_code.value);
    for (const SourceLine& line : names.lines)
      record.Uleb(NumberOf(line.function)).Uleb(NumberOf(line.file)).Uleb(line.line);
    added_.Append(record.bytes());
  }

  FactCache& cache_;
  const std::string key_;
  const std::function<std::unique_ptr<Namer>()> open_;
  const std::function<bool()> is_unchanged_;
  std::unique_ptr<Namer> real_;
  std::string entry_;
  std::vector<std::string_view> texts_;  // These two are of the entry as it was read.
  absl::flat_hash_map<ModuleAddress, size_t> offsets_;
  absl::flat_hash_map<std::string, uint64_t> numbers_;
  ByteWriter added_;
};

}  // namespace

std::unique_ptr<Namer> OpenCachedNamer(FactCache& cache, std::string key,
                                       std::function<std::unique_ptr<Namer>()> open,
                                       std::function<bool()> is_unchanged) {
  return std::make_unique<CachedNamer>(cache, std::move(key), std::move(open),
                                       std::move(is_unchanged));
}

}  // namespace cairn
