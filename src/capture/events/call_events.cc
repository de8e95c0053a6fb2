#include "capture/events/call_events.h"

#include <absl/strings/str_split.h>

namespace cairn {
namespace {

int64_t ValueAt(uint8_t position, const Call& call) {
  if (position == 0) return 0;
  if (position == SystemCall::kResult) return std::max<int64_t>(call.result.value_or(0), 0);
  return static_cast<int64_t>(call.entry.arguments[position - 1]);
}

}  // namespace

std::string JoinPath(std::string_view names) {
  std::string path;
  for (const absl::string_view name : absl::StrSplit(std::string(names), '\0', absl::SkipEmpty())) {
    path.insert(0, "/" + std::string(name));
  }
  return path;
}

CallEvents::CallEvents(const WantedEvent& wanted, ProfileBuilder& builder)
    : builder_(&builder),
      recipe_(std::get<CallRecipe>(wanted.recipe)),
      with_stack_(wanted.with_stack) {
  for (const SystemCall& call : SystemCalls()) names_.emplace_back(call.name);
  EventKind kind{wanted.name,
                 {{"syscall", FieldType::kText},
                  {"result", FieldType::kNumber},
                  {"duration", FieldType::kDuration}}};
  if ((recipe_.extras & CallRecipe::kPath) != 0) kind.fields.push_back({"path", FieldType::kText});
  if ((recipe_.extras & CallRecipe::kBytes) != 0)
    kind.fields.push_back({std::string(kBytesField), FieldType::kBytes});
  if ((recipe_.extras & CallRecipe::kAddress) != 0)
    kind.fields.push_back({"address", FieldType::kAddress});
  for (const TracepointField& field : recipe_.arguments) AddForeignField(field, kind);
  kind.fields.push_back({std::string(kOpenField), FieldType::kNumber});
  kind_ = builder.AddKind(kind);
}

std::vector<uint16_t> CallEvents::Numbers() const {
  const std::vector<std::string> names = absl::StrSplit(recipe_.calls, ' ', absl::SkipEmpty());
  std::vector<uint16_t> numbers;
  for (const SystemCall& call : SystemCalls()) {
    if (names.empty() || std::ranges::count(names, call.name) > 0) numbers.push_back(call.number);
  }
  return numbers;
}

void CallEvents::Add(const Call& call, const KeyedEvent& at) {
  const SystemCall& about = SystemCalls()[call.entry.number];
  if (recipe_.accepts != nullptr &&
      !recipe_.accepts(about.name, std::bit_cast<CallArguments>(call.entry.arguments)))
    return;
  values_ = {names_[about.number].IdIn(*builder_), call.result.value_or(kNoNumber),
             static_cast<int64_t>(call.end - std::min(call.end, call.start.time))};
  if ((recipe_.extras & CallRecipe::kPath) != 0) values_.push_back(builder_->String(call.path));
  if ((recipe_.extras & CallRecipe::kBytes) != 0)
    values_.push_back(call.result < 0 ? 0 : ValueAt(about.bytes, call));
  if ((recipe_.extras & CallRecipe::kAddress) != 0) values_.push_back(ValueAt(about.address, call));
  const Bytes entry(reinterpret_cast<const uint8_t*>(&call.entry), sizeof call.entry);
  for (const TracepointField& field : recipe_.arguments) {
    values_.push_back(recipe_.at_exit ? call.result.value_or(0) : field.Number(entry));
  }
  values_.push_back(call.result ? 0 : 1);
  if (with_stack_) return AddKeyedEvent(*builder_, kind_, at, values_);
  AddKeyedEvent(*builder_, kind_, {at.time, at.thread, StackKey(), at.cpu, at.is_left_out},
                values_);
}

}  // namespace cairn
