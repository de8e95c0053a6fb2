#include "base/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace cairn {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json() : value_(std::make_shared<Value>()) {}
Json::Json(bool value) : Json() { value_->json = value; }
Json::Json(double value) : Json() { value_->json = value; }
Json::Json(std::string_view text) : Json() { value_->json = text; }
Json::Json(int64_t value) : Json() { value_->json = value; }
Json::Json(uint64_t value) : Json() { value_->json = value; }

Json Json::Object(Members members) {
  Json object;
  object.value_->json = nlohmann::ordered_json::object();
  object.value_->json.get_ref<nlohmann::ordered_json::object_t&>().reserve(members.size());
  for (const auto& [key, value] : members) object.Set(key, value);
  return object;
}

Json Json::Document(Members members) {
  Json document = Object({{"version", 1}});
  for (const auto& [key, value] : members) document.Set(key, value);
  return document;
}

Json Json::Array() {
  Json array;
  array.value_->json = nlohmann::ordered_json::array();
  return array;
}

Json Json::Hex(uint64_t address) { return fmt::format("{:#x}", address); }

Json& Json::Set(std::string_view key, const Json& value) {
  value_->json[std::string(key)] = std::move(value.value_->json);
  return *this;
}

Json& Json::Push(const Json& value) {
  value_->json.push_back(std::move(value.value_->json));
  return *this;
}

std::string Json::Dump() const {
  return value_->json.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace cairn
