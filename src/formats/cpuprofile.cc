#include "formats/cpuprofile.h"

#include <algorithm>
#include <ranges>

#include "formats/foreign_frames.h"
#include "formats/task_index.h"
#include "profile/default_weight.h"

namespace cairn {
namespace {

// The call tree. A node lists its children or, in some tools' files, names its parent.
class V8Nodes {
 public:
  V8Nodes(json::Value list, ProfileBuilder& builder) : builder_(builder) {
    for (const json::Value node : list.Items()) {
      const uint64_t id = IdOf(node["id"].Number());
      if (!nodes_.try_emplace(id, Node{node["callFrame"]}).second) Fail("two nodes have ID {}", id);
      names_.Add(NameOf(node["callFrame"]), PlaceOf(node["callFrame"]));
    }
    for (const json::Value node : list.Items()) {
      const uint64_t id = IdOf(node["id"].Number());
      if (node["parent"]) Link(IdOf(node["parent"].Number()), id);
      for (const double child : node["children"].Numbers()) Link(id, IdOf(child));
    }
  }

  static uint64_t IdOf(double number) {
    const std::optional<uint64_t> id = json::Numbers::AsIndex(number);
    if (!id) Fail("a node's ID is missing or negative");
    return *id;
  }

  StackId StackOf(uint64_t id) {
    std::vector<Node*> path;
    Node* node = &At(id);
    for (; node != nullptr && !node->stack; node = node->parent ? &At(*node->parent) : nullptr) {
      if (path.size() == nodes_.size()) Fail("the callers of node {} form a circle", id);
      path.push_back(node);
    }
    StackId stack = node != nullptr ? *node->stack : EmptyStack(StackEnd::kRoot);
    size_t depth = node != nullptr ? node->depth : 0;
    if (depth + path.size() > kMaxStackFrames) {
      Fail("a stack has more than the limit of {} frames", kMaxStackFrames);
    }
    for (Node* next : std::views::reverse(path)) {
      next->stack = stack = builder_.Push(stack, FrameOf(next->call));
      next->depth = ++depth;
    }
    return stack;
  }

 private:
  struct Node {
    json::Value call;
    std::optional<uint64_t> parent;
    std::optional<StackId> stack;
    size_t depth = 0;
  };

  Node& At(uint64_t id) {
    const auto found = nodes_.find(id);
    if (found == nodes_.end()) Fail("node {} is referred to, but missing", id);
    return found->second;
  }

  void Link(uint64_t parent, uint64_t child) {
    const auto found = nodes_.find(child);
    if (found == nodes_.end()) return;
    if (std::exchange(found->second.parent, parent).value_or(parent) != parent) {
      Fail("node {} has two parents", child);
    }
  }

  static std::string_view NameOf(json::Value call) {
    return call["functionName"].Text().value_or("");
  }

  // Native functions have none, nor have V8's own "(root)", "(idle)" and "(garbage collector)".
  static ScriptNames::Place PlaceOf(json::Value call) {
    const std::string_view url = call["url"].Text().value_or("");
    if (url.empty()) return {};
    const auto counted_from_one = [&](std::string_view key) {
      return static_cast<uint32_t>(RoundedValue(call[key].NumberOr(-1)) + 1);
    };
    return {url.starts_with("file:///") ? url.substr(7) : url, counted_from_one("lineNumber"),
            counted_from_one("columnNumber")};
  }

  FrameId FrameOf(json::Value call) {
    const ScriptNames::Place place = PlaceOf(call);
    const std::string name = names_.NameOf(NameOf(call), place);
    return builder_.AddNamedFrame(place.script.empty()
                                      ? Line{builder_.AddFunction(name, NamelessModule(builder_))}
                                      : ScriptLine(builder_, name, place.script, place.line));
  }

  ProfileBuilder& builder_;
  absl::flat_hash_map<uint64_t, Node> nodes_;
  ScriptNames names_;
};

struct V8Sample {
  double microseconds = 0;  // Since the start.
  StackId stack = 0;
};

// In time order, which those in the file need not be.
std::vector<V8Sample> TimedSamples(const json::Document& document, V8Nodes& nodes) {
  const std::vector<double> ids = document.root()["samples"].Numbers();
  const std::vector<double> deltas = document.root()["timeDeltas"].Numbers();
  if (ids.size() != deltas.size() && !document.cut_short()) {
    Fail("it has {} samples, but {} timeDeltas", ids.size(), deltas.size());
  }
  std::vector<V8Sample> samples;
  double time = 0;
  for (size_t index = 0; index < ids.size(); ++index) {
    time += index < deltas.size() ? deltas[index] : 0;
    if (!std::isfinite(time)) Fail("item {} of timeDeltas is not a usable number", index);
    samples.push_back({std::max(time, 0.0), nodes.StackOf(V8Nodes::IdOf(ids[index]))});
  }
  std::ranges::stable_sort(samples, {}, &V8Sample::microseconds);
  return samples;
}

}  // namespace

bool IsCpuProfile(json::Value root) {
  const std::vector<json::Value> nodes = root["nodes"].Items();
  return !nodes.empty() && nodes.front()["callFrame"];
}

void ReadCpuProfile(const json::Document& document, const Input& input, ProfileBuilder& builder) {
  const json::Value root = document.root();
  if (document.cut_short() && !root["samples"]) {
    Fail("it is cut short at offset {}, before its 'samples'", input.bytes.size());
  }
  V8Nodes nodes(root["nodes"], builder);
  const ThreadId thread = TaskIndex(builder).ThreadOf(0, "JavaScript", 0, "JavaScript");
  const auto in_nanoseconds = [](double time) { return RoundedValue(time * kMicrosecond); };
  const double duration = std::fmax(root["endTime"].Number() - root["startTime"].Number(), 0);
  builder.SetFact(facts::kDuration, std::to_string(in_nanoseconds(duration)));

  const std::vector<V8Sample> samples = TimedSamples(document, nodes);
  if (samples.empty()) {
    const KindId kind = builder.AddKind({std::string(kProfileEvent), {{std::string(kCountField)}}});
    for (const json::Value node : root["nodes"].Items()) {
      const int64_t hits = RoundedValue(node["hitCount"].Number());
      if (hits <= 0) continue;
      const StackId stack = nodes.StackOf(V8Nodes::IdOf(node["id"].Number()));
      builder.AddEvent(kind, {.thread = thread, .stack = stack, .values = {&hits, 1}});
    }
    return;
  }
  // V8 samples a thread whether or not it runs, so a sample stands for the wall time until the
  // next.
  const KindId kind = builder.AddKind(
      {std::string(kProfileEvent), {{std::string(kWallField), FieldType::kDuration}}});
  for (size_t index = 0; index < samples.size(); ++index) {
    const double start = samples[index].microseconds;
    const double last_end = document.cut_short() ? start : std::max(start, duration);
    const double end = index + 1 < samples.size() ? samples[index + 1].microseconds : last_end;
    const int64_t wall = in_nanoseconds(end - start);
    builder.AddEvent(kind, {.time = static_cast<Nanoseconds>(in_nanoseconds(start)),
                            .thread = thread,
                            .stack = samples[index].stack,
                            .values = {&wall, 1}});
  }
}

}  // namespace cairn
