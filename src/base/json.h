#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace cairn {

// A JSON value to write. It keeps nlohmann/json, which is slow to compile, in one file.
// Adding a value to another moves its content there.
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor): values convert, so that documents read like JSON.
  Json();
  Json(bool value);
  Json(double value);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(int64_t value);
  Json(uint64_t value);
  Json(int value) : Json(int64_t{value}) {}
  Json(uint32_t value) : Json(uint64_t{value}) {}
  // NOLINTEND(google-explicit-constructor)

  using Members = std::initializer_list<std::pair<std::string_view, Json>>;
  static Json Object(Members members = {});
  // An object that starts with the version of the output.
  static Json Document(Members members);
  static Json Array();
  static Json Hex(uint64_t address);

  Json& Set(std::string_view key, const Json& value);
  Json& Push(const Json& value);
  // Bytes that are not UTF-8 become U+FFFD.
  std::string Dump() const;

 private:
  struct Value;
  std::shared_ptr<Value> value_;
};

}  // namespace cairn
