#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/module_identity.h"

namespace cairn::firefox {

// The categories that Cairn writes, and knows again when it reads.
enum class Category : uint8_t {
  kOther,
  kUser,
  kKernel,
  kJit,
  kLabel,
  kGrafted,
  kBroken,
  kFirstLanguage,  // One for each of kLanguages.
};

struct CategoryText {
  std::string_view name;
  std::string_view color;
};

constexpr Category CategoryOf(const Language& language) {
  return static_cast<Category>(static_cast<size_t>(Category::kFirstLanguage) +
                               LanguageIndexOf(language.kind));
}

inline constexpr auto kCategories = [] {
  std::array<CategoryText, static_cast<size_t>(CategoryOf(kLanguages.back())) + 1> all = {
      {{"Other", "grey"},
       {"User", "yellow"},
       {"Kernel", "orange"},
       {"JIT", "green"},
       {"Label", "blue"},
       {"Grafted", "purple"},
       {"Broken", "red"}}};
  for (const Language& language : kLanguages)
    all.at(static_cast<size_t>(CategoryOf(language))) = {language.title, "lightblue"};
  return all;
}();

}  // namespace cairn::firefox
