#include "unwind/module/lazy_code.h"

#include "unwind/code/module_code.h"

namespace cairn {

LazyCode::LazyCode(const Image& image, const Architecture& architecture,
                   std::function<void(code::Hints&)> add_hints)
    : image_(image), architecture_(architecture), add_hints_(std::move(add_hints)) {}

LazyCode::~LazyCode() = default;

code::ModuleCode& LazyCode::Get() {
  if (!code_) {
    code::Hints hints;
    if (add_hints_) add_hints_(hints);
    code_ = std::make_unique<code::ModuleCode>(image_, architecture_, std::move(hints));
  }
  return *code_;
}

}  // namespace cairn
