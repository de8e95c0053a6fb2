#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cairn {

// The body of a request: a JSON object whose members are texts, whole numbers, booleans, or lists
// of those. A member that is null is absent. Everything here throws an Error for a wrong type.
class Query {
 public:
  explicit Query(const std::string& body);

  std::string Text(std::string_view name) const;
  bool Flag(std::string_view name) const { return Text(name) == "true"; }
  std::optional<uint64_t> Number(std::string_view name, uint64_t most = UINT64_MAX) const;
  std::vector<std::string> Texts(std::string_view name) const;
  std::vector<uint64_t> Numbers(std::string_view name, uint64_t most = UINT64_MAX) const;

  // The same query, but this member has the value of that one.
  Query Taking(const std::string& name, std::string_view from) const;
  Query Without(std::initializer_list<std::string_view> names) const;

  // Equal for equal queries.
  std::string Key() const;
  // Equal for queries that agree in these members.
  std::string KeyOf(std::initializer_list<std::string_view> names) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> members_;
};

}  // namespace cairn
