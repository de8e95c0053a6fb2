#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/file_descriptor.h"

namespace cairn {

// The command could not be run. A shell would exit with this status.
class CommandError : public Error {
 public:
  CommandError(const std::string& message, int status) : Error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// A child process that waits, before its exec, until everything is ready to record it.
class Command {
 public:
  struct Exit {
    int status = 0;  // As a shell reports it.
    int signal = 0;  // The one that killed it, if one did.
    Nanoseconds cpu = 0;
  };

  // `preload`, unless it is empty, becomes its LD_PRELOAD.
  explicit Command(std::vector<std::string> words, const std::string& preload = "");
  // A command that was never released ends without running.
  ~Command();

  pid_t pid() const { return pid_; }
  // Lets it exec. Throws a CommandError if that fails. See CommandHold for the argument.
  void Release(bool may_be_held = false);
  // Absent while it runs.
  std::optional<Exit> Poll();
  // True once for each time that a signal has stopped it.
  bool HasJustStopped() const;

 private:
  void Reap(int flags);

  std::vector<std::string> words_;
  pid_t pid_ = 0;
  FileDescriptor channel_;
  std::optional<Exit> exit_;
};

// Kills this process by the signal that killed the command, if one did: a shell leaves its loop
// only then. It returns otherwise, and in a container's first process, which that cannot kill.
void DieAs(const Command::Exit& exit);

}  // namespace cairn
