#include "runtimes/runtime_stack.h"

#include <absl/hash/hash.h>

namespace cairn {

std::shared_ptr<const RuntimeFunction> Notice(ModuleKind language, std::string name) {
  auto function = std::make_shared<RuntimeFunction>();
  // Those of true functions are odd.
  function->identity = absl::HashOf(name) << 1;
  function->language = language;
  function->name = std::move(name);
  return function;
}

const std::shared_ptr<const RuntimeFunction>& GapOf(ModuleKind language) {
  static const auto kGaps = [] {
    std::array<std::shared_ptr<const RuntimeFunction>, kLanguages.size()> gaps;
    std::ranges::transform(kLanguages, gaps.begin(), [](const Language& one) {
      return Notice(one.kind, "[unread " + std::string(one.title) + " frames]");
    });
    return gaps;
  }();
  return kGaps.at(LanguageIndexOf(language));
}

}  // namespace cairn
