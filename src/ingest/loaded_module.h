#pragma once

#include <memory>
#include <string>

#include "base/clock.h"
#include "symbols/namer.h"
#include "unwind/module/module_rules.h"

namespace cairn {

// A module's code, rules and names. There is one, however many processes map the module.
// This base stands for a module of which nothing is at hand.
class LoadedModule {
 public:
  virtual ~LoadedModule() = default;

  // These are null if the binary is missing; the rules, also if its machine is unknown.
  virtual const Image* image() const { return nullptr; }
  virtual ModuleRules* Rules() { return nullptr; }
  // Null until Rules() has been called.
  virtual ModuleRules* RulesIfLoaded() const { return nullptr; }
  virtual bool ChangedOnDisk() const { return false; }

  // These differ from the above only for code that changes while it is mapped.
  virtual ModuleRules* RulesAt(ModuleAddress /*address*/, ModuleRange /*mapping*/,
                               Nanoseconds /*time*/) {
    return Rules();
  }
  virtual ModuleAddress FrameAddress(ModuleAddress address, Nanoseconds /*time*/) {
    return address;
  }

  virtual std::unique_ptr<Namer> OpenNamer() { return nullptr; }
  // Files that the namer refused or could not read. The namer must still exist.
  virtual std::vector<std::string> NamingProblems() { return {}; }
  // How to get the names that OpenNamer could not give.
  virtual std::string NamingAdvice() { return ""; }
};

}  // namespace cairn
