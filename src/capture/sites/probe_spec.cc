#include "capture/sites/probe_spec.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <map>
#include <set>

#include "base/error.h"
#include "profile/spans.h"

namespace cairn {
namespace {

ValueType TypeNamed(const std::string& name) {
  static const std::map<std::string, ValueType> kTypes = {
      {"bool", {FieldType::kNumber, 1, false}}, {"int", {FieldType::kNumber, 4, true}},
      {"uint", {FieldType::kNumber, 4, false}}, {"long", {FieldType::kNumber, 8, true}},
      {"ptr", {FieldType::kAddress, 8, false}}, {"str", {FieldType::kText, 8, false}}};
  if (name.empty()) return {};
  if (const auto found = kTypes.find(name); found != kTypes.end()) return found->second;
  throw UsageError(fmt::format("'{}' is no type; give bool, int, uint, long, ptr or str", name));
}

std::vector<ProbeSpec::Argument> ParseArguments(const std::string& list) {
  std::set<std::string, std::less<>> taken = {"result",
                                              std::string(spans::kDurationField),
                                              std::string(spans::kSwitchedField),
                                              std::string(kOpenField),
                                              std::string(kCountField),
                                              std::string(kReleasedField)};
  std::vector<ProbeSpec::Argument> arguments;
  for (const absl::string_view part : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    std::string name;
    std::string type;
    if (!RE2::FullMatch(std::string(part), R"(\s*([A-Za-z_]\w*)\s*(?::\s*(\w+)\s*)?)", &name,
                        &type)) {
      throw UsageError(fmt::format("write an argument as NAME, NAME:TYPE or _, and not as '{}'",
                                   std::string(part)));
    }
    if (type.empty() &&
        RE2::FullMatch(name,
                       "void|bool|char|short|u?int|long|unsigned|float|double|size_t|ptr|str"))
      throw UsageError(
          fmt::format("'{0}' is a type; write an argument as NAME:TYPE, such as id:int", name));
    if (name != "_" && !taken.insert(name).second)
      throw UsageError(fmt::format("the name '{}' is taken; give the argument another", name));
    arguments.push_back({name == "_" ? "" : name, TypeNamed(type)});
  }
  return arguments;
}

}  // namespace

ProbeSpec ProbeSpec::Parse(const std::string& text) {
  ProbeSpec spec;
  std::string rest;
  // The binary ends at the first colon, since the name of a Go function has slashes.
  if (!RE2::FullMatch(text, "([^:]+):(.+)", &spec.binary, &rest))
    throw UsageError(fmt::format("'{}' lacks a binary, or what to probe in it", text));
  std::string list;
  std::string result;
  if (RE2::FullMatch(rest, R"((.+)\(([^()]*)\)(?::(\w+))?)", &spec.subject, &list, &result) &&
      !spec.subject.ends_with("operator")) {
    spec.arguments = ParseArguments(list);
    spec.result = TypeNamed(result);
  } else {
    spec.subject = rest;
  }
  if (spec.result.field == FieldType::kText) throw UsageError("a result cannot be read as a str");
  return spec;
}

std::vector<Field> ProbeSpec::Fields() const {
  std::vector<Field> fields;
  for (const auto& [name, type] : arguments.value_or(std::vector<Argument>())) {
    if (!name.empty()) fields.push_back({name, type.field});
  }
  return fields;
}

}  // namespace cairn
