#include "formats/json/document.h"

#include <simdjson.h>

#include <bit>

#include "base/error.h"
#include "formats/json/repair.h"

namespace cairn::json {
namespace {

using Element = simdjson::dom::element;
using Stored = std::array<uint64_t, 2>;

double NumberOf(Element element) {
  double number = 0;
  if (element.get(number) == simdjson::SUCCESS) return number;
  bool truth = false;
  return element.get(truth) == simdjson::SUCCESS ? static_cast<double>(truth) : NAN;
}

template <typename T>
std::optional<T> As(Stored stored) {
  T value;
  if (stored == Stored() || std::bit_cast<Element>(stored).get(value) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  return value;
}

}  // namespace

Value::operator bool() const {
  return element_ != Stored() && !std::bit_cast<Element>(element_).is_null();
}

Value Value::operator[](std::string_view key) const {
  Value member;
  Element element;
  if (const auto object = As<simdjson::dom::object>(element_);
      object && object->at_key(key).get(element) == simdjson::SUCCESS) {
    member.element_ = std::bit_cast<Stored>(element);
  }
  return member;
}

std::vector<Value> Value::Items() const {
  std::vector<Value> items;
  if (const auto array = As<simdjson::dom::array>(element_)) {
    items.reserve(array->size());
    for (const Element item : *array) items.emplace_back().element_ = std::bit_cast<Stored>(item);
  }
  return items;
}

std::optional<std::string_view> Value::Text() const { return As<std::string_view>(element_); }

double Value::Number() const { return *this ? NumberOf(std::bit_cast<Element>(element_)) : NAN; }

std::vector<double> Value::Numbers(std::optional<size_t> cell) const {
  std::vector<double> numbers;
  if (const auto array = As<simdjson::dom::array>(element_)) {
    numbers.reserve(array->size());
    for (Element item : *array) {
      const bool present = !cell || item.at(*cell).get(item) == simdjson::SUCCESS;
      numbers.push_back(present ? NumberOf(item) : NAN);
    }
  }
  return numbers;
}

struct Document::Parsed {
  simdjson::dom::document document;

  simdjson::error_code Parse(std::string_view text) {
    simdjson::dom::parser parser;
    return parser.parse_into_document(document, text.data(), text.size()).error();
  }
};

Document::Document(std::string_view text) : parsed_(std::make_unique<Parsed>()) {
  if (text.size() > simdjson::SIMDJSON_MAXSIZE_BYTES) Fail("JSON is limited to 4 GB");
  const simdjson::error_code error = parsed_->Parse(text);
  if (error == simdjson::DEPTH_ERROR) {
    Fail("the JSON nests deeper than the limit of {} levels", simdjson::DEFAULT_MAX_DEPTH);
  }
  if (error != simdjson::SUCCESS) {
    const std::optional<std::string> closed = CloseCutJson(text);
    cut_short_ = closed && parsed_->Parse(*closed) == simdjson::SUCCESS;
    if (!cut_short_) {
      const std::string fault = DescribeJsonFault(text);
      Fail("{}", fault.empty() ? simdjson::error_message(error) : fault);
    }
  }
  root_.element_ = std::bit_cast<Stored>(parsed_->document.root());
}

Document::~Document() = default;

size_t CheckedIndex(std::optional<uint64_t> index, size_t size, std::string_view what) {
  if (!index) Fail("an index into {} is missing", what);
  if (*index >= size) Fail("index {} is past the end of {}, which has {} rows", *index, what, size);
  return *index;
}

}  // namespace cairn::json
