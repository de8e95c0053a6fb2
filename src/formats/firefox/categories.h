#pragma once

#include <array>
#include <cstdint>
#include <string_view>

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
  kPython,
  kJava
};

struct CategoryText {
  std::string_view name;
  std::string_view color;
};

inline constexpr std::array<CategoryText, 9> kCategories = {{{"Other", "grey"},
                                                             {"User", "yellow"},
                                                             {"Kernel", "orange"},
                                                             {"JIT", "green"},
                                                             {"Label", "blue"},
                                                             {"Grafted", "purple"},
                                                             {"Broken", "red"},
                                                             {"Python", "lightblue"},
                                                             {"Java", "lightblue"}}};

}  // namespace cairn::firefox
