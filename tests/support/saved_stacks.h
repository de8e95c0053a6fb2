#pragma once

#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "machine/linux/live_processes.h"
#include "support/programs.h"
#include "unwind/walk/full_walker.h"

namespace cairn::test {

// A hand-over that tests/programs/saved_stacks.c took of itself.
struct SavedStack {
  Registers registers;
  std::vector<uint64_t> words;
  std::vector<uint64_t> true_pcs;  // From glibc's backtrace, innermost first.

  StackCopy Memory() const {
    const Bytes bytes(reinterpret_cast<const uint8_t*>(words.data()),
                      words.size() * sizeof(uint64_t));
    return {{{ProcessAddress(*registers.Get(HostArchitecture().sp)), bytes}}, false};
  }
};

inline std::vector<uint64_t> PcsOf(const Walk& walk) {
  std::vector<uint64_t> pcs;
  for (const WalkedFrame& frame : walk.frames) pcs.push_back(frame.pc.value);
  return pcs;
}

// A run of that program, which lasts until End.
class SavedProcess {
 public:
  // The program's own functions in each of its stacks.
  static constexpr std::array kCalls = {"main descend grow save", "main descend descend grow save",
                                        "main descend descend descend grow save",
                                        "main compare save"};

  explicit SavedProcess(const std::string& program)
      : path(program), child_(std::in_place, Words{program}, "/") {
    if (!child_->AwaitOutput("ready\n")) throw std::runtime_error(program + " did not start");
    pid = child_->pid();
    ReadStacks(child_->Out());
    for (auto& [record, executable] : LiveProcesses().ListMappings(pid)) {
      record.time = Now();
      if (executable) mappings.push_back(record);
    }
  }

  void End() { child_.reset(); }

  const std::string path;
  uint32_t pid = 0;
  std::vector<MapRecord> mappings;  // The executable ones.
  std::vector<SavedStack> stacks;

 private:
  void ReadStacks(const std::string& text) {
    std::istringstream in(text);
    SavedStack stack;
    const auto number = [&] {
      uint64_t value = 0;
      in >> std::hex >> value;
      return value;
    };
    for (std::string kind; in >> kind;) {
      if (kind == "register") {
        const auto which = static_cast<Register>(number());
        stack.registers.Set(which, number());
      } else if (kind == "return") {
        stack.true_pcs.push_back(number());
      } else if (kind == "word") {
        stack.words.push_back(number());
      } else if (kind == "end") {
        stack.true_pcs.insert(stack.true_pcs.begin(), *stack.registers.Get(HostArchitecture().pc));
        stacks.push_back(std::exchange(stack, {}));
      }
    }
    if (stacks.size() != kCalls.size()) throw std::runtime_error(path + " saved other stacks");
  }

  std::optional<Child> child_;
};

class WithSavedStacks : public InFolder {
 protected:
  // Each name is a file of its own, and so another binary.
  SavedProcess Start(const std::string& name, const Words& flags = {}) const {
    return SavedProcess(Compile({"saved_stacks.c"}, flags, name));
  }
};

// Whether this process has the file mapped or open.
inline bool HoldsFile(const std::string& path) {
  std::string held = ReadFile("/proc/self/maps").value_or("");
  for (const auto& descriptor : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    held += std::filesystem::read_symlink(descriptor, closed).string() + "\n";
  }
  return held.find(path) != std::string::npos;
}

}  // namespace cairn::test
