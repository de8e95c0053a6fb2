#pragma once

#include <functional>
#include <memory>

#include "unwind/architecture.h"

namespace cairn {

namespace code {
class ModuleCode;
struct Hints;
}  // namespace code

// Makes a module's ModuleCode when it is first needed. That reads all symbols and relocations, and
// most walks need only the tables.
class LazyCode {
 public:
  // `add_hints` may be empty.
  LazyCode(const Image& image, const Architecture& architecture,
           std::function<void(code::Hints&)> add_hints);
  ~LazyCode();

  const Image& image() const { return image_; }
  const Architecture& architecture() const { return architecture_; }
  std::optional<Instruction> Decode(ModuleAddress address) const {
    return architecture_.DecodeAt(image_, address);
  }
  code::ModuleCode& Get();

 private:
  const Image& image_;
  const Architecture& architecture_;
  std::function<void(code::Hints&)> add_hints_;
  std::unique_ptr<code::ModuleCode> code_;
};

}  // namespace cairn
