#include "formats/firefox/reader.h"

#include <deque>

#include "formats/firefox/markers.h"
#include "formats/firefox/samples.h"
#include "formats/task_index.h"
#include "formats/text_input.h"
#include "formats/unpack.h"
#include "profile/facts.h"

namespace cairn {
namespace firefox {
namespace {

constexpr double kNewestVersion = 75;

// A number, or a text such as "1234.1", which samply gives to the second task with one ID.
uint32_t IdOf(Value value) {
  if (const std::optional<std::string_view> text = value.Text()) {
    return ParseNumber<uint32_t>(text->substr(0, text->find_first_not_of("0123456789")))
        .value_or(0);
  }
  return Numbers::AsIndex(value.Number()).value_or(0);
}

class Reader {
 public:
  Reader(Value profile, const Input& input, ProfileBuilder& builder)
      : profile_(profile),
        builder_(builder),
        file_bytes_(input.bytes.size()),
        libraries_(builder, input.paths),
        samples_(builder, profile["meta"], range_),
        markers_(builder, range_) {}

  void Read(bool cut_short) {
    if (profile_["meta"]["preprocessedProfileVersion"].Number() > kNewestVersion) {
      builder_.Warn(fmt::format("the Firefox profile is newer than version {}, and may be misread",
                                kNewestVersion));
    }
    ListThreads(profile_);
    FindTimeRange();
    for (const Entry& entry : threads_) {
      try {
        ReadThread(entry);
      } catch (const Error& error) {
        // The last thread of a file that is cut short may have lost any of its tables.
        if (cut_short && (&entry == &threads_.back() || profile_["shared"])) return;
        Fail("in thread {} ('{}'), {}", &entry - threads_.data(),
             entry.thread["name"].Text().value_or(""), error.what());
      }
    }
  }

 private:
  struct Entry {
    Value libs;
    Value thread;
    ThreadId id = 0;
    double clock_offset = 0;
  };

  // Before version 5, a Gecko profile holds its libraries and its child processes as JSON in
  // strings.
  Value Unquoted(Value value) {
    const std::optional<std::string_view> text = value.Text();
    if (!text) return value;
    CheckExpansion(file_bytes_, unquoted_bytes_ += text->size());
    const json::Document& document = unquoted_.emplace_back(*text);
    if (document.cut_short()) Fail("the JSON in one of its strings is cut short");
    return document.root();
  }

  void ListThreads(Value process, size_t depth = 0) {
    constexpr size_t kMaxDepth = 64;
    if (depth > kMaxDepth) Fail("its processes nest deeper than the limit of {}", kMaxDepth);
    const Value meta = process["meta"];
    const Value libs = Unquoted(process["libs"]);
    const std::string product(meta["product"].Text().value_or("unknown"));
    const size_t number = processes_++;
    std::vector<Value> children = process["processes"].Items();
    const double offset = meta["startTime"].Number() - profile_["meta"]["startTime"].Number();
    markers_.AddSchemas(meta);
    for (const Value thread : process["threads"].Items()) {
      if (thread.Text()) {
        if (!thread.Text()->empty()) children.push_back(thread);
        continue;
      }
      if (!thread["samples"].Items().empty())
        Fail("its samples are a list, as in Gecko's versions before 3, which are not read");
      const uint32_t pid = IdOf(thread["pid"]);
      const uint32_t tid = IdOf(thread["tid"]);
      // Often only the main thread has its process's name. Old files have neither names nor IDs.
      std::string& name = process_names_[{pid, pid == 0 ? number : 0}];
      if (const auto own = thread["processName"].Text()) {
        name = *own;
      } else if (name.empty()) {
        name = pid == 0 && number != 0 ? fmt::format("{} child {}", product, number) : product;
      }
      const ThreadId id = tasks_.ThreadOf(pid, name, tid, thread["name"].Text().value_or(name));
      threads_.push_back({libs, thread, id, std::isnan(offset) ? 0 : offset});
      markers_.AddThread(tid, id);
      samples_.Calibrate(thread);
    }
    for (const Value child : children) ListThreads(Unquoted(child), depth + 1);
  }

  void FindTimeRange() {
    const auto include = [&](const Numbers& times, double offset) {
      for (size_t row = 0; row < times.size(); ++row) range_.Include(times[row] + offset);
    };
    range_.Include(profile_["meta"]["profilingStartTime"].Number());
    range_.Include(profile_["meta"]["profilingEndTime"].Number());
    for (const Entry& entry : threads_)
      include(TimesOf(entry.thread["samples"]), entry.clock_offset);
    if (range_.empty()) {
      for (const Entry& entry : threads_)
        include(ColumnOf(entry.thread["markers"], "startTime"), entry.clock_offset);
    }
    const double epoch_ms = profile_["meta"]["startTime"].Number();
    if (!range_.empty()) NoteDate(builder_, RoundedValue((epoch_ms + range_.start) * kMillisecond));
    builder_.SetFact(facts::kDuration, std::to_string(range_.SinceStart(range_.end)));
  }

  void ReadThread(const Entry& entry) {
    const Value thread = entry.thread;
    const Value shared = profile_["shared"];
    const Value own_strings = thread[thread["stringArray"] ? "stringArray" : "stringTable"];
    if (own_strings || !strings_) {
      stacks_.reset();
      strings_.emplace(own_strings ? own_strings : shared["stringArray"]);
    }
    if (thread["stackTable"] || !stacks_) {
      const Value tables = thread["stackTable"] ? thread : shared;
      stacks_.emplace(builder_, tables["stackTable"],
                      tables["frameTable"]["schema"]
                          ? GeckoFrames(entry.libs, thread, *strings_, libraries_)
                          : ProcessedFrames(profile_, tables, *strings_, libraries_));
    }
    const ThreadInput input{thread, entry.id, entry.clock_offset, *strings_, *stacks_};
    samples_.Read(input);
    markers_.Read(input);
  }

  Value profile_;
  ProfileBuilder& builder_;
  TaskIndex tasks_{builder_};
  const size_t file_bytes_;
  size_t unquoted_bytes_ = 0;
  std::deque<json::Document> unquoted_;
  size_t processes_ = 0;
  std::map<std::pair<uint32_t, size_t>, std::string> process_names_;
  std::vector<Entry> threads_;
  TimeRange range_;
  Libraries libraries_;
  SampleReader samples_;
  MarkerReader markers_;
  // Those of the thread being read. Newer files share them between threads.
  std::optional<StringTable> strings_;
  std::optional<StackTable> stacks_;
};

}  // namespace
}  // namespace firefox

bool IsFirefoxProfile(json::Value root) {
  return root["meta"] || root["threads"] || root["profile"]["meta"];
}

void ReadFirefoxProfile(const json::Document& document, const Input& input,
                        ProfileBuilder& builder) {
  const firefox::Value root = document.root();
  const firefox::Value profile = root["profile"] ? root["profile"] : root;
  for (const std::string_view key : {"meta", "threads"}) {
    if (profile[key]) continue;
    if (document.cut_short())
      Fail("it is cut short at offset {}, before its '{}'", input.bytes.size(), key);
    Fail("the object at offset 0 has no '{}'", key);
  }
  firefox::Reader(profile, input, builder).Read(document.cut_short());
}

}  // namespace cairn
