#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <vector>

#include "base/address.h"
#include "unwind/rule.h"

namespace cairn {

// Where a frame stands in its module.
struct CodePoint {
  ModuleAddress pc;
  bool is_return = false;

  // An address inside the instruction that is in progress. A return address can lie past the end
  // of its function, if the call never returns.
  ModuleAddress inside() const { return is_return ? pc - 1 : pc; }
};

using RowVisitor = absl::FunctionRef<void(ModuleRange, const Rule&)>;

// One kind of knowledge about a module. Damaged input gives no answer; nothing here throws.
class RuleSource {
 public:
  virtual ~RuleSource() = default;

  virtual std::optional<Rule> RuleAt(CodePoint point) = 0;
  // Visits every stretch with one rule that overlaps `range`, and perhaps some around it.
  virtual void ForEachRow(ModuleRange range, RowVisitor visit) = 0;
  // The function, or the part of one, that holds `address`.
  virtual std::optional<ModuleRange> FunctionAt(ModuleAddress address) = 0;
  virtual void ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) = 0;
  virtual bool is_from_other_file() const { return false; }
};

// The sources of a module that are preferred to its code, taken together. This base has none.
class RuleTables {
 public:
  virtual ~RuleTables() = default;

  virtual const Rule* RuleAt(ModuleAddress /*address*/) { return nullptr; }
  // A row that is visited later takes precedence over those before it.
  virtual void ForEachRow(ModuleRange /*range*/, RowVisitor /*visit*/) {}
  virtual void ForEachFunction(ModuleRange /*range*/,
                               absl::FunctionRef<void(ModuleRange)> /*visit*/) {}
};

// A source that lists its functions, each with its rows.
class FunctionTable : public RuleSource {
 public:
  std::optional<Rule> RuleAt(CodePoint point) override;
  void ForEachRow(ModuleRange range, RowVisitor visit) override;
  std::optional<ModuleRange> FunctionAt(ModuleAddress address) override;
  void ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) override;

 protected:
  struct Entry {
    ModuleAddress start;
    uint64_t position = 0;  // The format gives this its meaning.
  };

  void SetEntries(std::vector<Entry> entries);
  // These may throw an Error. VisitRows may leave out rows that lie outside `wanted`.
  virtual ModuleRange RangeOf(const Entry& entry) = 0;
  virtual void VisitRows(const Entry& entry, ModuleRange wanted, RowVisitor visit) = 0;

 private:
  // The size of an entry that cannot be read. Throwing again at each look-up would be slow.
  static constexpr uint32_t kDamaged = UINT32_MAX;

  ModuleRange KnownRangeOf(const Entry& entry);
  // Those that overlap the range, or have none of their own.
  void ForEachEntry(ModuleRange range, absl::FunctionRef<void(const Entry&)> visit);

  std::vector<Entry> entries_;
  std::vector<uint32_t> sizes_;  // By entry; zero until it has been read.
};

}  // namespace cairn
