#include "capture/signal_watch.h"

#include <unistd.h>

#include <bit>
#include <csignal>

#include "base/error.h"

namespace cairn {

std::optional<signalfd_siginfo> SignalWatch::Next() {
  for (signalfd_siginfo info{}; read(descriptor_.get(), &info, sizeof info) == sizeof info;) {
    const int signal = static_cast<int>(info.ssi_signo);
    has_reserved_ |= signal == reserved_;
    if (signal != SIGCHLD && signal != reserved_) return info;
  }
  return std::nullopt;
}

SignalWatch::SignalWatch(int reserved) : reserved_(reserved) {
  // A full disk or a closed pipe is an error to report, not a reason to die.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM,
                           SIGCHLD, SIGWINCH, SIGPWR, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO}) {
    sigaddset(&signals, signal);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  ignores_hang_up_ = hang_up.sa_handler == SIG_IGN;
  descriptor_ = FileDescriptor(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!descriptor_) FailWithErrno("cannot watch for signals");
}

void SignalWatch::PassOnTo(Command& command) {
  while (const std::optional<signalfd_siginfo> info = Next()) {
    const int signal = static_cast<int>(info->ssi_signo);
    // A terminal signals the whole process group, but tells only the session's leader of a hang-up.
    const bool reached_both = info->ssi_code == SI_KERNEL && signal != SIGALRM &&
                              getpgid(command.pid()) == getpgrp() &&
                              (signal != SIGHUP || getsid(0) != getpid());
    if (reached_both || command.Poll()) continue;
    if (info->ssi_code == SI_QUEUE) {
      sigqueue(command.pid(), signal, {.sival_ptr = std::bit_cast<void*>(info->ssi_ptr)});
    } else {
      kill(command.pid(), signal);
    }
  }
}

bool SignalWatch::AsksToStop() {
  while (const std::optional<signalfd_siginfo> info = Next()) {
    if (info->ssi_signo != SIGWINCH && (info->ssi_signo != SIGHUP || !ignores_hang_up_))
      return true;
  }
  return false;
}

}  // namespace cairn
