// Gives a compiler many functions of many shapes to write: switches, recursion and exceptions.
#include <regex>

// Only a large module is searched for simple functions.
asm(".pushsection .text; .fill 5000000, 1, 0xcc; .popsection");

int main(int count, char** words) {
  return count > 2 && std::regex_search(words[1], std::regex(words[2])) ? 0 : 1;
}
