#include "formats/pprof/reader.h"

#include <absl/container/btree_map.h>

#include "base/text.h"
#include "formats/pprof/sample_types.h"
#include "formats/pprof/stacks.h"
#include "formats/task_index.h"
#include "formats/text_input.h"
#include "profile/default_weight.h"
#include "profile/facts.h"

namespace cairn {
namespace pprof {
namespace {

bool NamesTask(std::string_view key) {
  return key == "pid" || key == "tid" || key == "process" || key == "comm" || key == "thread" ||
         key == "thread_comm";
}

class Reader {
 public:
  Reader(const Input& input, ProfileBuilder& builder)
      : message_(input.bytes), builder_(builder), stacks_(message_, input.paths, builder) {}

  void Read() {
    if (!types_.count) kind_.fields.push_back({std::string(kCountField)});
    Survey();
    const KindId kind = builder_.AddKind(kind_);
    if (types_.live_bytes && !released_) {
      in_use_ = builder_.AddKind(KindOfBytes("InUse"));
      builder_.SetFact(DefaultWeightKey("InUse"), std::string(kBytesField));
      builder_.Warn(
          "more is in use than was allocated, so it has no weight 'outstanding'; `--event InUse` "
          "shows what is in use");
    }
    for (size_t index = 0; index < message_.samples.size(); ++index) {
      Load(index);
      Add(kind);
    }
    AddDebts();
    if (counts_mislead_ || (!types_.count && !has_period_)) {
      builder_.SetFact(DefaultWeightKey(kind_.name), types_.FavouredWeight());
    }
    NoteDate(builder_, message_.date);
    builder_.SetFact(facts::kDuration, std::to_string(message_.duration & INT64_MAX));
    if (message_.cut_short || message_.strings.empty()) {
      WarnCutShort(builder_, message_.whole.size());
    } else if (stacks_.missing() != 0) {
      builder_.Warn("it refers to locations or names that it lacks; it may be cut short");
    }
    WarnSkipped(builder_, message_.unknown_fields, "unknown field");
  }

 private:
  using Values = std::vector<int64_t>;

  // Reads a sample, and its values in Cairn's units.
  void Load(size_t index) {
    message_.ReadSample(index, sample_);
    const size_t offset = message_.OffsetOf(message_.samples[index]);
    if (sample_.values.size() != types_.scales.size() && !message_.cut_short) {
      Fail("the sample at offset {} has {}, but there are {}", offset,
           Counted(sample_.values.size(), "value"), Counted(types_.scales.size(), "sample type"));
    }
    values_.assign(types_.scales.size(), 0);
    for (size_t i = 0; i < std::min(values_.size(), sample_.values.size()); ++i) {
      const auto value = static_cast<int64_t>(sample_.values[i]);
      if (__builtin_mul_overflow(value, types_.scales[i], &values_[i]) || values_[i] == INT64_MIN) {
        Fail("the sample at offset {} has a value past the limit of 2^63", offset);
      }
    }
  }

  // Finds what must be known before the first event: the labels, the negative values, and which
  // weights the values can give.
  void Survey() {
    for (size_t index = 0; index < message_.samples.size(); ++index) {
      Load(index);
      DescribeLabels();
      NoteDebts();
      counts_mislead_ |= CountIsNotOfCpu();
    }
    if (types_.live_bytes && !LiveExceedsBytes()) {
      released_ = kind_.fields.size();
      kind_.fields.push_back({std::string(kReleasedField), FieldType::kDuration});
    }
  }

  // In a difference, that may show only once the debts are paid.
  bool LiveExceedsBytes() {
    const auto unpaid = debts_;
    bool exceeds = false;
    for (size_t index = 0; index < message_.samples.size() && !exceeds; ++index) {
      Load(index);
      if (!debts_.empty()) PayDebts(ThreadOfSample(), stacks_.Intern(sample_.locations));
      exceeds = values_[*types_.live_bytes] > values_[*types_.bytes];
    }
    debts_ = unpaid;
    return exceeds;
  }

  static EventKind KindOfBytes(std::string name) {
    return {std::move(name), {{std::string(kBytesField), FieldType::kBytes}}};
  }

  // Some profilers count every tick of the wall clock, or every kind of event, as a sample.
  bool CountIsNotOfCpu() const {
    if (!types_.cpu || !types_.count || kind_.name != kProfileEvent) return false;
    return kind_.FindField(kWallField) ||
           (values_[*types_.count] == 0) != (values_[*types_.cpu] == 0);
  }

  void DescribeLabels() {
    for (const Numbers& label : sample_.labels) {
      const std::string_view key = message_.String(label[kLabelKey]);
      if (key.empty() || NamesTask(key) || kind_.fields.size() >= 2 * kMaxEventFields ||
          !label_fields_.try_emplace(key, kind_.fields.size()).second) {
        continue;
      }
      const bool taken = kind_.FindField(key) || key == kReleasedField || key == kWallField;
      kind_.fields.push_back({std::string(taken ? "label_" : "") + std::string(key),
                              label[kLabelText] != 0 ? FieldType::kText : FieldType::kNumber});
    }
  }

  // The difference of two profiles has negative values, but no weight is negative. So each is a
  // debt, which the positive values of the same stack pay.
  void NoteDebts() {
    if (std::ranges::none_of(values_, [](int64_t value) { return value < 0; })) return;
    Values& debts = debts_[{ThreadOfSample(), stacks_.Intern(sample_.locations)}];
    debts.resize(values_.size());
    for (size_t i = 0; i < values_.size(); ++i) {
      if (values_[i] < 0 && __builtin_sub_overflow(debts[i], values_[i], &debts[i])) {
        Fail("its negative values add up past the limit of 2^63");
      }
    }
  }

  void PayDebts(ThreadId thread, StackId stack) {
    const auto debts = debts_.find({thread, stack});
    if (debts == debts_.end()) return;
    for (size_t i = 0; i < values_.size(); ++i) {
      const int64_t paid = std::clamp<int64_t>(values_[i], 0, debts->second[i]);
      values_[i] = std::max<int64_t>(values_[i], 0) - paid;
      debts->second[i] -= paid;
    }
  }

  bool IsOwed(size_t type) const {
    return std::ranges::any_of(debts_, [&](const auto& entry) { return entry.second[type] > 0; });
  }

  // Its fields are the types from `first` on.
  void AddKindOfDebts(const EventKind& negative, size_t first, std::string_view weight) {
    const KindId kind = builder_.AddKind(negative);
    size_t stacks = 0;
    for (const auto& [key, debts] : debts_) {
      const auto values = std::span(debts).subspan(first, negative.fields.size());
      if (std::ranges::max(values) == 0) continue;
      builder_.AddEvent(kind, {0, key.first, key.second, kNoCpu, values});
      ++stacks;
    }
    builder_.SetFact(DefaultWeightKey(negative.name), std::string(weight));
    builder_.Warn(
        fmt::format("the totals leave out {} with negative values; `--event {}` shows them",
                    Counted(stacks, "stack"), negative.name));
  }

  // What is left unpaid becomes a kind of its own, under a weight that has some of it.
  void AddDebts() {
    const std::vector<Field>& fields = types_.kind.fields;
    std::optional<size_t> weight = counts_mislead_ || !types_.count ? shown_ : types_.count;
    for (size_t type = fields.size(); type-- > 0 && !(weight && IsOwed(*weight));) {
      if (IsWeight(fields[type].name)) weight = type;
    }
    if (weight && IsOwed(*weight))
      AddKindOfDebts({"Negative" + kind_.name, fields}, 0, fields[*weight].name);
    // Less may be in use than before, although more was allocated.
    if (types_.live_bytes != types_.bytes && types_.live_bytes && IsOwed(*types_.live_bytes)) {
      AddKindOfDebts(KindOfBytes("NegativeInUse"), *types_.live_bytes, kBytesField);
    }
  }

  ThreadId ThreadOfSample() {
    std::string_view process;
    if (const auto main = message_.mappings.find(message_.main_mapping);
        main != message_.mappings.end()) {
      process = message_.String(main->second[kMappingPath]);
      process.remove_prefix(process.rfind('/') + 1);
    }
    std::string_view thread;
    uint32_t pid = 0;
    uint32_t tid = 0;
    for (const Numbers& label : sample_.labels) {
      const std::string_view key = message_.String(label[kLabelKey]);
      const std::string_view text = message_.String(label[kLabelText]);
      if (key == "process" || key == "comm") process = text;
      if (key == "thread" || key == "thread_comm") thread = text;
      if (key == "pid" || key == "tid") {
        (key == "pid" ? pid : tid) = ParseNumber<uint32_t>(text).value_or(label[kLabelNumber]);
      }
    }
    if (process.empty()) process = "unknown";
    return tasks_.ThreadOf(pid, process, tid, thread.empty() ? process : thread);
  }

  // For a file without counts. A row that has none of what is shown is no sample of it.
  int64_t ImpliedCount() const {
    if (!shown_) return 1;
    if (values_[*shown_] == 0) return 0;
    if (!has_period_) return 1;
    const double period = static_cast<double>(message_.period) * types_.scales[*shown_];
    return std::max<int64_t>(RoundedValue(static_cast<double>(values_[*shown_]) / period), 1);
  }

  void Add(KindId kind) {
    const ThreadId thread = ThreadOfSample();
    const StackId stack = stacks_.Intern(sample_.locations);
    PayDebts(thread, stack);
    if (in_use_ && values_[*types_.live_bytes] > 0)
      builder_.AddEvent(*in_use_, {0, thread, stack, kNoCpu, {&values_[*types_.live_bytes], 1}});
    Values values = values_;
    if (!types_.count) values.push_back(ImpliedCount());
    const size_t amounts = values.size();
    values.resize(kind_.fields.size());
    for (const Numbers& label : sample_.labels) {
      const auto field = label_fields_.find(message_.String(label[kLabelKey]));
      if (field == label_fields_.end()) continue;
      const bool is_text = kind_.fields[field->second].type == FieldType::kText;
      values[field->second] = static_cast<int64_t>(
          is_text ? builder_.String(message_.String(label[kLabelText])) : label[kLabelNumber]);
    }
    const int64_t live = released_ ? values[*types_.live_bytes] : 0;
    if (live > 0 && live < values[*types_.bytes]) {
      // A row is outstanding as a whole or not at all, so what was released gets its own.
      Values freed = values;
      std::fill_n(freed.begin(), amounts, 0);
      freed[*types_.bytes] = std::exchange(values[*types_.bytes], live) - live;
      builder_.AddEvent(kind, {0, thread, stack, kNoCpu, freed});
    }
    if (live > 0) values[*released_] = INT64_MAX;
    builder_.AddEvent(kind, {0, thread, stack, kNoCpu, values});
  }

  const Message message_;
  const SampleTypes types_{message_};
  ProfileBuilder& builder_;
  Stacks stacks_;
  TaskIndex tasks_{builder_};
  EventKind kind_ = types_.kind;  // The count, the labels and the release follow the types.
  const std::optional<size_t> shown_ = kind_.FindField(types_.FavouredWeight());
  const bool has_period_ = shown_ && shown_ == types_.in_periods && message_.period > 1;
  std::optional<size_t> released_;
  std::optional<KindId> in_use_;  // If what is in use cannot be the weight `outstanding`.
  bool counts_mislead_ = false;
  Sample sample_;
  Values values_;  // The sample's, one for each type.
  absl::btree_map<std::pair<ThreadId, StackId>, Values> debts_;
  absl::flat_hash_map<std::string_view, size_t> label_fields_;
};

}  // namespace
}  // namespace pprof

void ReadPprof(const Input& input, ProfileBuilder& builder) {
  pprof::Reader(input, builder).Read();
}

}  // namespace cairn
