#include "capture/stop_signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"

namespace cairn {

StopSignals::StopSignals() {
  // A full disk or a closed pipe is an error to report, not a reason to die.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&signals, signal);
  // Under nohup, a hang-up is no request to stop.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaddset(&signals, SIGHUP);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  descriptor_ = FileDescriptor(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!descriptor_) FailWithErrno("cannot watch for signals");
}

std::optional<StopSignals::Request> StopSignals::Poll() {
  for (signalfd_siginfo info{}; read(descriptor_.get(), &info, sizeof info) == sizeof info;) {
    if (info.ssi_signo != SIGCHLD) {
      return Request{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
    }
  }
  return std::nullopt;
}

}  // namespace cairn
