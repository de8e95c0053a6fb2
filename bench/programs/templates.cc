// Gives a C++ compiler a few seconds of typical work.
#include <map>
#include <regex>
#include <string>

std::map<std::string, int> CountWords(const std::string& text, const std::string& pattern) {
  std::map<std::string, int> counts;
  const std::regex word(pattern);
  for (std::sregex_iterator next(text.begin(), text.end(), word), end; next != end; ++next) {
    ++counts[next->str()];
  }
  return counts;
}
