#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capture/sites/site.h"

namespace cairn {

// What follows "call:" or "usdt:", such as "./server:handle(id:int,_,path:str):int".
struct ProbeSpec {
  struct Argument {
    std::string name;  // Empty for one that is skipped.
    ValueType type;
  };

  // Throws a UsageError.
  static ProbeSpec Parse(const std::string& text);

  // Without the arguments and the result.
  std::string Name() const { return binary + ":" + subject; }
  std::vector<Field> Fields() const;

  std::string binary;
  std::string subject;  // A function, or PROVIDER:NAME.
  std::optional<std::vector<Argument>> arguments;
  ValueType result;
};

}  // namespace cairn
