#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cli/arguments.h"

namespace cairn {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitWrongUsage = 2;

class Subcommand {
 public:
  virtual ~Subcommand() = default;

  virtual void Declare(Arguments& arguments) = 0;
  // Returns the exit status, or throws an Error.
  virtual int Run() = 0;
  virtual int FailureStatus() const { return kExitFailed; }
};

struct SubcommandEntry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Subcommand> (*make)();
};

std::vector<SubcommandEntry>& AllSubcommands();

// Each command's file holds one of these.
template <typename T>
struct Registered {
  Registered(std::string_view name, std::string_view summary) {
    AllSubcommands().push_back(
        {name, summary, []() -> std::unique_ptr<Subcommand> { return std::make_unique<T>(); }});
  }
};

}  // namespace cairn
