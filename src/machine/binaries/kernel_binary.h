#pragma once

#include <functional>

#include "machine/binaries/binary.h"

namespace cairn {

// Linux. It has names only while the boot that the identity names is running.
class KernelBinary : public Binary {
 public:
  using Binary::Binary;

  // Unless `open` gives null, /proc/kallsyms is not read. It must be set before any naming.
  void PreferNamer(std::function<std::unique_ptr<Namer>()> open) { preferred_ = std::move(open); }

  // Once it has been asked for names: whether it hides them from this user.
  bool is_hidden() const { return hidden_; }
  static constexpr const char* kHiddenAdvice =
      "the kernel hides its addresses; record as root or with CAP_SYSLOG, and with "
      "kernel.kptr_restrict at 1 or less";

 private:
  bool IsRunning() const;
  std::shared_ptr<Namer> OpenNamer() override;
  std::string NamingAdvice() override;

  std::function<std::unique_ptr<Namer>()> preferred_;
  bool hidden_ = false;
};

}  // namespace cairn
