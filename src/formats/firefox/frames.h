#pragma once

#include <memory>

#include "formats/firefox/columns.h"
#include "formats/input.h"

namespace cairn::firefox {

// One row of a frame table.
struct FrameRow {
  Frame frame;
  std::optional<Line> line;     // Absent if the file has only an address.
  std::optional<StackEnd> end;  // If it is a marker such as [broken].
  bool returns_here = false;    // As a caller, its address is the one after the call.
};

class StringTable {
 public:
  explicit StringTable(Value array) : strings_(array.Items()) {}

  // Empty for no index. Throws an Error for one past the end.
  std::string_view At(std::optional<uint64_t> index) const {
    if (!index) return {};
    return strings_[CheckedIndex(index, strings_.size(), "the strings")].Text().value_or("");
  }

 private:
  std::vector<Value> strings_;
};

// Makes modules of the entries of `libs`.
class Libraries {
 public:
  Libraries(ProfileBuilder& builder, const SearchPaths& paths) : builder_(builder), paths_(paths) {}

  ProfileBuilder& builder() const { return builder_; }
  // `kind` is what the frame's category says, if that is not kFile.
  ModuleId ModuleOf(Value lib, ModuleKind kind = ModuleKind::kFile);
  // The file's addresses count from the module's first byte.
  ModuleAddress AddressOf(ModuleId module, uint64_t relative);

 private:
  ProfileBuilder& builder_;
  const SearchPaths& paths_;
  absl::flat_hash_map<ModuleId, ModuleAddress> bases_;
};

class FrameTable {
 public:
  virtual ~FrameTable() = default;

  virtual size_t size() const = 0;
  virtual FrameRow Describe(size_t row) = 0;
};

// `tables` is the thread, or from version 60 the shared part.
std::unique_ptr<FrameTable> ProcessedFrames(Value profile, Value tables, const StringTable& strings,
                                            Libraries& libraries);
std::unique_ptr<FrameTable> GeckoFrames(Value libs, Value thread, const StringTable& strings,
                                        Libraries& libraries);

// A frame without a library: a label, a marker, or a stray address.
FrameRow BareFrame(ProfileBuilder& builder, std::string_view name);
// A function in a script.
FrameRow ScriptFrame(ProfileBuilder& builder, std::string_view name, std::string_view script,
                     uint32_t line);

// Where a module's first byte is, by its binary. Zero if that is not found.
ModuleAddress BaseOf(const ModuleIdentity& identity, const SearchPaths& paths);

}  // namespace cairn::firefox
