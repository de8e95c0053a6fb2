#pragma once

#include <absl/strings/ascii.h>
#include <unistd.h>

#include "support/heap.h"

namespace cairn::test {

inline const std::string kDebianPython = "/usr/bin/python3";

class PythonRecording : public HeapRecording {
 protected:
  virtual std::string Python() const { return kDebianPython; }
  void SetUp() override {
    const bool is_installed = access(Python().c_str(), X_OK) == 0 || HasTool(Python());
    SKIP_UNLESS(is_installed, Python());
    NEEDS_BPF();
  }

  static std::string Script(const std::string& name) {
    return SourcePath("tests/programs/python/" + name);
  }
  Words Scene(const std::string& name) const { return {Python(), Script("scenes.py"), name}; }
  // Prints an expression, which may use sys and sysconfig.
  std::string Ask(const std::string& expression) const { return Ask(Python(), expression); }
  std::string Ask(const std::string& python, const std::string& expression) const {
    return std::string(absl::StripAsciiWhitespace(
        Must({python, "-c", "import sys, sysconfig; print(" + expression + ")"})));
  }
  int Minor() const { return std::stoi(Ask("sys.version_info.minor")); }

  // A stack at each call of getppid.
  static Words Markers() { return {"--stackwalk", "syscalls:sys_enter_getppid"}; }
  Stacks RuntimeFrames(const Words& flags = {}) const {
    return Folded(Words{"--frames", "runtime"} + flags);
  }
};

}  // namespace cairn::test
