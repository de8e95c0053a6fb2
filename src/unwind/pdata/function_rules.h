#pragma once

#include "unwind/pdata/unwind_info.h"
#include "unwind/rule_source.h"

namespace cairn::pdata {

// The rules of one function, or of one part of it. Unwind codes describe only the prologue; an
// epilogue is known by its instructions.
class FunctionRules {
 public:
  // Whether code at an address expects nothing on the stack but a return address.
  using IsEntry = std::function<bool(ModuleAddress)>;

  FunctionRules(const Image& image, ModuleRange range, std::vector<UnwindInfo> chain,
                IsEntry is_entry)
      : image_(image), range_(range), chain_(std::move(chain)), is_entry_(std::move(is_entry)) {}

  Rule At(CodePoint point) const;
  // What the unwind codes alone say.
  Rule FromCodes(ModuleAddress address) const;
  void ForEachRow(ModuleRange wanted, RowVisitor visit) const;

 private:
  std::optional<Rule> FromEpilogue(ModuleAddress address) const;
  bool Leaves(Bytes code, ModuleAddress address) const;

  const Image& image_;
  ModuleRange range_;
  std::vector<UnwindInfo> chain_;
  IsEntry is_entry_;
};

}  // namespace cairn::pdata
