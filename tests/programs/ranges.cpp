// Inlined calls whose code lies in several pieces, in several sections.
#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

size_t SortAndCount(size_t count) {
  std::vector<std::string> words;
  std::map<std::string, size_t> seen;
  for (size_t i = 0; i < count; ++i) words.push_back(std::to_string(i * 7919 % 1000));
  std::sort(words.begin(), words.end());
  for (const std::string& word : words) ++seen[word];
  if (seen.empty()) throw std::length_error("no words");
  return seen.size();
}
