#include "formats/firefox/columns.h"

namespace cairn::firefox {

Numbers ColumnOf(Value table, std::string_view name) {
  if (!table["schema"]) return Numbers(table[name].Numbers());
  const std::optional<uint64_t> cell = Numbers::AsIndex(table["schema"][name].Number());
  return cell ? Numbers(table["data"].Numbers(cell)) : Numbers();
}

std::vector<Value> ValuesOf(Value table, std::string_view name) {
  if (!table["schema"]) return table[name].Items();
  const std::optional<uint64_t> cell = Numbers::AsIndex(table["schema"][name].Number());
  if (!cell) return {};
  std::vector<Value> values = table["data"].Items();
  for (Value& value : values) {
    const std::vector<Value> row = value.Items();
    value = *cell < row.size() ? row[*cell] : Value();
  }
  return values;
}

}  // namespace cairn::firefox
