#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "profile/time_range.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace cairn {

// One command's flags. It keeps CLI11, which is slow to compile, out of the commands' files.
// The variables must outlive Parse; their values beforehand are the defaults.
class Arguments {
 public:
  // Such as {"-o,--output", "FILE", "Where to write"}. A name without a dash is positional.
  struct Spec {
    std::string names;
    std::string value;
    std::string help;
  };

  Arguments(const std::string& command, const std::string& summary);
  ~Arguments();

  void Flag(const std::string& names, const std::string& help, bool& value);
  void Text(const Spec& spec, std::string& value);
  // For a flag whose empty text must not pass for its absence.
  void Text(const Spec& spec, std::optional<std::string>& value);
  void Choice(const Spec& spec, const std::vector<std::string>& choices, std::string& value);
  // A flag that may repeat, or all remaining positional arguments.
  void List(const Spec& spec, std::vector<std::string>& values);
  void Number(const Spec& spec, uint64_t least, uint64_t most, uint64_t& value);
  // At least one byte. It may end in K, M or G, which are powers of 1024.
  void Size(const Spec& spec, uint64_t most, uint64_t& bytes);
  void Seconds(const Spec& spec, std::optional<uint64_t>& nanoseconds);
  void Time(const Spec& spec, std::optional<Moment>& moment);
  // Everything from the first positional argument on, or after "--".
  void CommandLine(const std::string& help, std::vector<std::string>& words);
  // Later flags are listed under this heading.
  void Group(std::string heading) { group_ = std::move(heading); }

  // Returns false if it printed the help instead. Throws a UsageError.
  bool Parse(std::vector<std::string> words);

 private:
  std::unique_ptr<CLI::App> app_;
  std::string group_ = "Options";
  std::vector<std::string>* command_line_ = nullptr;
};

}  // namespace cairn
