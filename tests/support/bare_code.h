#pragma once

#include <string>

#include "unwind/module/module_rules.h"

namespace cairn::test {

// Machine code with no file around it, and the rules that are derived from it.
class BareCode : public Image {
 public:
  static constexpr ModuleAddress kStart{kPageBytes};

  BareCode(std::string bytes, Machine machine) : bytes_(std::move(bytes)) {
    segments_.push_back(
        {.range = {kStart, kStart + bytes_.size()}, .bytes = AsBytes(bytes_), .executable = true});
    rules_.emplace(*this, SourceList::Parse("code"),
                   ModuleRules::Setup{.architecture = ArchitectureOf(machine)});
  }

  const Rule* RuleAt(size_t offset) { return rules_->RuleAt({kStart + offset}); }

 private:
  std::string bytes_;
  std::optional<ModuleRules> rules_;
};

}  // namespace cairn::test
