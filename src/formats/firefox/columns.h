#pragma once

#include "formats/json/document.h"

namespace cairn::firefox {

using json::CheckedIndex;
using json::Numbers;
using json::Value;

// These read a table in both forms: as columns, or as a schema and rows.
Numbers ColumnOf(Value table, std::string_view name);
std::vector<Value> ValuesOf(Value table, std::string_view name);

}  // namespace cairn::firefox
