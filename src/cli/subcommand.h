#pragma once

#include <memory>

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

// Each is in the file of its name.
std::unique_ptr<Subcommand> RecordCommand();
std::unique_ptr<Subcommand> InfoCommand();
std::unique_ptr<Subcommand> TopCommand();
std::unique_ptr<Subcommand> TreeCommand();
std::unique_ptr<Subcommand> ExportCommand();

}  // namespace cairn
