#include "formats/json/repair.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace cairn::json {
namespace {

// simdjson does not say where a document is wrong.
struct FaultFinder : nlohmann::json::json_sax_t {
  std::string fault;

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return true; }
  bool key(std::string& /*value*/) override { return true; }
  bool end_object() override { return true; }
  bool start_array(size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    std::string_view cause = error.what();
    if (const size_t dash = cause.find(" - "); dash != std::string_view::npos) {
      cause.remove_prefix(dash + 3);
    }
    fault = fmt::format("bad JSON at offset {}: {:.100}", position - 1,
                        cause.substr(0, cause.find(';')));
    return false;
  }
};

}  // namespace

std::optional<std::string> CloseCutJson(std::string_view text) {
  std::string closers;
  size_t end = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      in_string = c != '"';
      i += c == '\\' ? 1 : 0;
    } else if (c == '"') {
      in_string = true;
    } else if (c == ',') {
      end = i;
    } else if (c == '{' || c == '[') {
      closers += c == '{' ? '}' : ']';
      end = i + 1;
    } else if (c == '}' || c == ']') {
      if (closers.size() <= 1 || closers.back() != c) return std::nullopt;
      closers.pop_back();
      end = i + 1;
    }
  }
  return std::string(text.substr(0, end)).append(closers.rbegin(), closers.rend());
}

std::string DescribeJsonFault(std::string_view text) {
  FaultFinder finder;
  nlohmann::json::sax_parse(text, &finder);
  return finder.fault;
}

}  // namespace cairn::json
