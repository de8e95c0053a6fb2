#include "formats/pprof/reader.h"

#include "base/text.h"
#include "formats/pprof/stacks.h"
#include "formats/task_index.h"
#include "formats/text_input.h"
#include "profile/facts.h"

namespace cairn {
namespace pprof {
namespace {

// Zero unless the unit is one of time.
uint64_t NanosecondsIn(std::string_view unit) {
  if (unit == "nanoseconds" || unit == "ns") return 1;
  if (unit == "microseconds" || unit == "us") return kMicrosecond;
  if (unit == "milliseconds" || unit == "ms") return kMillisecond;
  return unit == "seconds" || unit == "s" ? kSecond : 0;
}

bool NamesTask(std::string_view key) {
  return key == "pid" || key == "tid" || key == "process" || key == "comm" || key == "thread" ||
         key == "thread_comm";
}

class Reader {
 public:
  Reader(const Input& input, ProfileBuilder& builder)
      : message_(input.bytes), builder_(builder), stacks_(message_, input.paths, builder) {}

  void Read() {
    if (message_.sample_types.size() > kMaxEventFields) {
      Fail("it has more than the limit of {} sample types", kMaxEventFields);
    }
    DescribeValues();
    DescribeLabels();
    const KindId kind = builder_.AddKind(kind_);
    for (size_t index = 0; index < message_.samples.size(); ++index) {
      message_.ReadSample(index, sample_);
      if (sample_.values.size() != scales_.size() && !message_.cut_short) {
        Fail("the sample at offset {} has {}, but there are {}",
             message_.OffsetOf(message_.samples[index]), Counted(sample_.values.size(), "value"),
             Counted(scales_.size(), "sample type"));
      }
      Add(kind);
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
  // Each sample type becomes a field, under the name of the weight that fits it.
  void DescribeValues() {
    std::string_view counted;
    for (const Numbers& type : message_.sample_types) {
      const std::string_view name = message_.String(type[kTypeName]);
      const std::string_view unit = message_.String(type[kTypeUnit]);
      Field field{std::string(name)};
      std::string_view weight = kPeriodField;
      if (NanosecondsIn(unit) != 0) {
        field.type = FieldType::kDuration;
        weight = name == "ready" ? name : (name == "delay" || name == "wait" ? "wait" : kCpuField);
      } else if (unit == "bytes") {
        field.type = FieldType::kBytes;
        weight = kBytesField;
      } else if (kind_.fields.empty() && (unit == "count" || unit.empty())) {
        weight = kCountField;
        counted = name;
      }
      if (name == "inuse_space" || name == "outstanding") live_bytes_ = kind_.fields.size();
      if (!kind_.FindField(weight) && name != "inuse_objects") field.name = weight;
      if (weight == kCountField) field.name = weight;
      kind_.fields.push_back(field);
      scales_.push_back(std::max<uint64_t>(NanosecondsIn(unit), 1));
    }
    kind_.name = counted.empty() || counted.starts_with("sample") ? kProfileEvent : counted;
    if (counted.ends_with("_objects")) kind_.name = "Allocation";
    if (!kind_.FindField(kCountField)) kind_.fields.push_back({std::string(kCountField)});
    count_ = *kind_.FindField(kCountField);
    bytes_ = kind_.FindField(kBytesField);
    if (!bytes_) live_bytes_.reset();
    if (live_bytes_) kind_.fields.push_back({std::string(kReleasedField), FieldType::kDuration});
    released_ = kind_.fields.size() - 1;
  }

  void DescribeLabels() {
    for (size_t index = 0; index < message_.samples.size(); ++index) {
      message_.ReadSample(index, sample_);
      for (const Numbers& label : sample_.labels) {
        const std::string_view key = message_.String(label[kLabelKey]);
        if (key.empty() || NamesTask(key) || kind_.fields.size() >= 2 * kMaxEventFields ||
            !label_fields_.try_emplace(key, kind_.fields.size()).second) {
          continue;
        }
        const bool taken = kind_.FindField(key) || key == kReleasedField;
        kind_.fields.push_back({std::string(taken ? "label_" : "") + std::string(key),
                                label[kLabelText] != 0 ? FieldType::kText : FieldType::kNumber});
      }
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

  // Without a count, the period says how many samples a value stands for.
  int64_t ImpliedCount() const {
    const bool in_periods = !scales_.empty() && !sample_.values.empty() && message_.period > 1 &&
                            message_.period_type == message_.sample_types[0];
    if (!in_periods) return 1;
    return std::max<int64_t>(
        RoundedValue(static_cast<double>(static_cast<int64_t>(sample_.values[0])) /
                     static_cast<double>(message_.period)),
        1);
  }

  void Add(KindId kind) {
    std::vector<int64_t> values(kind_.fields.size());
    values[count_] = ImpliedCount();
    for (size_t i = 0; i < std::min(scales_.size(), sample_.values.size()); ++i) {
      values[i] = static_cast<int64_t>(sample_.values[i] * scales_[i]);
    }
    for (const Numbers& label : sample_.labels) {
      const auto field = label_fields_.find(message_.String(label[kLabelKey]));
      if (field == label_fields_.end()) continue;
      const bool is_text = kind_.fields[field->second].type == FieldType::kText;
      values[field->second] = static_cast<int64_t>(
          is_text ? builder_.String(message_.String(label[kLabelText])) : label[kLabelNumber]);
    }
    const Event event{0, ThreadOfSample(), stacks_.Intern(sample_.locations), kNoCpu, values};
    const int64_t live = live_bytes_ ? values[*live_bytes_] : 0;
    if (live > 0 && live < values[*bytes_]) {
      // A row is outstanding as a whole or not at all, so what was released gets its own.
      std::vector<int64_t> freed = values;
      std::fill_n(freed.begin(), std::max(scales_.size(), count_ + 1), 0);
      freed[*bytes_] = std::exchange(values[*bytes_], live) - live;
      builder_.AddEvent(kind, {0, event.thread, event.stack, kNoCpu, freed});
    }
    if (live > 0) values[released_] = INT64_MAX;
    builder_.AddEvent(kind, event);
  }

  const Message message_;
  ProfileBuilder& builder_;
  Stacks stacks_;
  TaskIndex tasks_{builder_};
  Sample sample_;
  EventKind kind_;
  std::vector<uint64_t> scales_;  // For each sample type.
  // Where these are among the fields.
  size_t count_ = 0;
  size_t released_ = 0;
  std::optional<size_t> bytes_;
  std::optional<size_t> live_bytes_;
  absl::flat_hash_map<std::string_view, size_t> label_fields_;
};

}  // namespace
}  // namespace pprof

void ReadPprof(const Input& input, ProfileBuilder& builder) {
  pprof::Reader(input, builder).Read();
}

}  // namespace cairn
