// Writes and parses JSON, with a library that is compiled with this program's flags.
#include <nlohmann/json.hpp>

int main() try {
  nlohmann::json rows;
  for (int id = 0; id < 20000; ++id) {
    rows.push_back(
        {{"id", id}, {"name", "row " + std::to_string(id)}, {"sizes", {id % 7, 0.5 * id}}});
  }
  return nlohmann::json::parse(rows.dump()) == rows ? 0 : 1;
} catch (const std::exception&) {
  return 1;
}
