#include "capture/command.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

namespace cairn {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kKilledBySignal = 128;

Nanoseconds ToNanoseconds(timeval time) {
  return time.tv_sec * kSecond + time.tv_usec * kMicrosecond;
}

[[noreturn]] void RunChild(int channel, std::vector<char*>& arguments) {
  if (char may_be_held = 0; read(channel, &may_be_held, 1) == 1) {
    // The recorder could be killed while it has the command stopped.
    if (may_be_held != 0) prctl(PR_SET_PDEATHSIG, SIGCONT);
    execvp(arguments[0], arguments.data());
    const int error_number = errno;
    send(channel, &error_number, sizeof error_number, MSG_NOSIGNAL);
  }
  _exit(kNotFound);
}

}  // namespace

Command::Command(std::vector<std::string> words, const std::string& preload)
    : words_(std::move(words)) {
  std::vector<char*> arguments;
  arguments.reserve(words_.size() + 1);
  for (std::string& word : words_) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    FailWithErrno("cannot start {}", words_[0]);
  }
  channel_ = FileDescriptor(ends[0]);
  const FileDescriptor childs_end(ends[1]);
  pid_ = fork();
  if (pid_ < 0) FailWithErrno("cannot start {}", words_[0]);
  if (pid_ == 0) {
    close(ends[0]);
    if (!preload.empty()) setenv("LD_PRELOAD", preload.c_str(), 1);
    RunChild(ends[1], arguments);
  }
}

Command::~Command() {
  if (!channel_) return;
  channel_ = {};
  Reap(0);
}

void Command::Release(bool may_be_held) {
  send(channel_.get(), &may_be_held, 1, MSG_NOSIGNAL);
  int error_number = 0;
  if (read(channel_.get(), &error_number, sizeof error_number) <= 0) {
    channel_ = {};
    return;
  }
  const std::string& name = words_[0];
  if (error_number == ENOENT) {
    throw CommandError(fmt::format("cannot run {}: no such command; check its name and PATH", name),
                       kNotFound);
  }
  const bool is_path = name.find('/') != std::string::npos || name == "." || name == "..";
  if (std::error_code ignored; is_path && std::filesystem::is_directory(name, ignored))
    throw CommandError(fmt::format("cannot run {}: it is a folder", name), kCannotRun);
  throw CommandError(
      fmt::format("cannot run {}: {}{}", name, ErrnoText(error_number),
                  error_number == EACCES ? "; it must be an executable file (chmod +x)" : ""),
      kCannotRun);
}

void Command::Reap(int flags) {
  int status = 0;
  rusage usage{};
  if (exit_ || wait4(pid_, &status, flags, &usage) == 0) return;
  exit_ = {WIFSIGNALED(status) ? kKilledBySignal + WTERMSIG(status) : WEXITSTATUS(status),
           WIFSIGNALED(status) ? WTERMSIG(status) : 0,
           ToNanoseconds(usage.ru_utime) + ToNanoseconds(usage.ru_stime)};
}

std::optional<Command::Exit> Command::Poll() {
  Reap(WNOHANG);
  // A container's first process inherits all orphans, which would else stay as zombies.
  for (siginfo_t child{}; getpid() == 1 &&
                          waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                          child.si_pid != 0 && child.si_pid != pid_;) {
    waitpid(child.si_pid, nullptr, 0);
  }
  return exit_;
}

bool Command::HasJustStopped() const {
  siginfo_t child{};
  return waitid(P_PID, pid_, &child, WSTOPPED | WNOHANG) == 0 && child.si_pid != 0;
}

void DieAs(const Command::Exit& exit) {
  if (exit.signal == 0) return;
  // A core dump of Cairn could take the place of the command's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(exit.signal, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, exit.signal);
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  raise(exit.signal);
}

}  // namespace cairn
