#pragma once

#include "support/recording.h"

namespace cairn::test {

inline const std::string kMinGw = "x86_64-w64-mingw32-gcc";

// A test that builds Windows programs, and may run them under Wine.
class WindowsTest : public Recording {
 protected:
  void SetUp() override { NEEDS_TOOL(kMinGw); }

  // Builds files of tests/programs/windows, or those with absolute paths, with MinGW.
  std::string Build(const Words& sources, const Words& flags = {},
                    const std::string& output = "program.exe") const;
  // The same with clang and lld, which write program.pdb too.
  std::string BuildWithPdb(const std::string& source, const Words& flags = {}) const;
  std::string Nasm(const std::string& source) const;
  // What goes before a program to run it. All tests share one prefix, which the first makes.
  Words Wine() const;
};

}  // namespace cairn::test
