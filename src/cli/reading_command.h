#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/view.h"
#include "cli/output.h"
#include "cli/subcommand.h"

namespace cairn {

inline constexpr std::string_view kDefaultRecording = "profile.cairn";

// A command that opens one recording, and takes the selection flags.
class ReadingCommand : public Subcommand {
 public:
  void Declare(Arguments& arguments) final;
  int Run() final;

 protected:
  virtual void DeclareOwn(Arguments& /*arguments*/) {}
  virtual void Present(const Profile& profile, Output& out) = 0;

  // The selected events. If there are none, it says why on standard error.
  View Select(const Profile& profile) const;
  // Such as "1,234 samples of Profile".
  static std::string Describe(const View& view, uint64_t total);

  Selection selection_;
  bool json_ = false;

 private:
  std::string path_{kDefaultRecording};
  std::string output_;
  std::vector<std::string> symbol_folders_;
  std::optional<Nanoseconds> from_;
  std::optional<Nanoseconds> to_;
};

}  // namespace cairn
