#include "server/query.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace cairn {

Query::Query(const std::string& body) {
  using nlohmann::json;
  const json document = json::parse(body, nullptr, /*allow_exceptions=*/false);
  if (!document.is_object()) Fail("the request is not a JSON object");
  for (const auto& [name, member] : document.get_ref<const json::object_t&>()) {
    if (member.is_object()) Fail("the request's '{}' is nested too deeply", name);
    // A plain value iterates as itself, and null as nothing.
    for (const json& value : member) {
      if (value.is_structured()) Fail("the request's '{}' is nested too deeply", name);
      members_[name].push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
}

std::vector<std::string> Query::Texts(std::string_view name) const {
  const auto found = members_.find(name);
  return found != members_.end() ? found->second : std::vector<std::string>();
}

std::string Query::Text(std::string_view name) const {
  const std::vector<std::string> texts = Texts(name);
  if (texts.size() > 1) Fail("the request's '{}' may not be a list", name);
  return texts.empty() ? "" : texts.front();
}

std::vector<uint64_t> Query::Numbers(std::string_view name, uint64_t most) const {
  std::vector<uint64_t> numbers;
  for (const std::string& text : Texts(name)) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, numbers.emplace_back());
    if (error != std::errc() || stop != end || numbers.back() > most) {
      Fail("the request's '{}' must be a whole number from 0 to {}", name, most);
    }
  }
  return numbers;
}

std::optional<uint64_t> Query::Number(std::string_view name, uint64_t most) const {
  if (Text(name).empty()) return std::nullopt;
  return Numbers(name, most).front();
}

Query Query::Taking(const std::string& name, std::string_view from) const {
  Query changed = *this;
  changed.members_[name] = Texts(from);
  return changed;
}

Query Query::Without(std::initializer_list<std::string_view> names) const {
  Query changed = *this;
  for (const std::string_view name : names) changed.members_.erase(std::string(name));
  return changed;
}

std::string Query::Key() const {
  std::string key;
  for (const auto& [name, texts] : members_) key += name + "=" + KeyOf({name});
  return key;
}

std::string Query::KeyOf(std::initializer_list<std::string_view> names) const {
  std::string key;
  for (const std::string_view name : names) {
    for (const std::string& text : Texts(name)) key += std::to_string(text.size()) + ":" + text;
    key += ';';
  }
  return key;
}

}  // namespace cairn
