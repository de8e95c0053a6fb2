#include "formats/speedscope.h"

#include "base/text.h"
#include "formats/foreign_frames.h"
#include "formats/task_index.h"
#include "profile/default_weight.h"

namespace cairn {
namespace {

// What the weights and the places of one profile are in.
struct SpeedscopeUnit {
  std::string_view weight;
  FieldType type = FieldType::kNumber;
  double scale = 1;

  bool is_time() const { return type == FieldType::kDuration; }
};

SpeedscopeUnit SpeedscopeUnitOf(json::Value profile) {
  const std::string_view name = profile["unit"].Text().value_or("none");
  // The format does not say whether the time was spent on a CPU.
  if (name == "nanoseconds") return {kWallField, FieldType::kDuration, 1};
  if (name == "microseconds") return {kWallField, FieldType::kDuration, kMicrosecond};
  if (name == "milliseconds") return {kWallField, FieldType::kDuration, kMillisecond};
  if (name == "seconds") return {kWallField, FieldType::kDuration, kSecond};
  if (name == "bytes") return {kBytesField, FieldType::kBytes};
  if (name != "none") Fail("the unit '{:.40}' is unknown", name);
  return {kCountField};
}

class SpeedscopeReader {
 public:
  SpeedscopeReader(const json::Document& document, ProfileBuilder& builder)
      : root_(document.root()),
        cut_short_(document.cut_short()),
        builder_(builder),
        described_(root_["shared"]["frames"].Items()),
        frames_(described_.size()) {
    // A frame's line may be the one that was running, so only its file tells its function.
    for (const json::Value frame : described_)
      names_.Add(frame["name"].Text().value_or(""), {frame["file"].Text().value_or("")});
  }

  void Read() {
    const std::vector<json::Value> profiles = root_["profiles"].Items();
    for (const json::Value profile : profiles) {
      if (!SpeedscopeUnitOf(profile).is_time()) continue;
      has_times_ = true;
      start_ = std::fmin(start_, profile["startValue"].Number() * SpeedscopeUnitOf(profile).scale);
    }
    for (size_t index = 0; index < profiles.size(); ++index) {
      try {
        ReadProfile(profiles[index], index);
      } catch (const Error& error) {
        // The last profile of a file that is cut short may have lost any of its parts.
        if (cut_short_ && index + 1 == profiles.size() && events_ != 0) break;
        Fail("in profile {}, {}", index, error.what());
      }
    }
    builder_.SetFact(facts::kDuration, std::to_string(end_));
    if (rounded_ != 0) {
      builder_.Warn(fmt::format("rounded {} to whole numbers", Counted(rounded_, "weight")));
    }
  }

 private:
  void ReadProfile(json::Value profile, size_t index) {
    unit_ = SpeedscopeUnitOf(profile);
    std::string name(unit_.type == FieldType::kBytes ? "Allocation" : kProfileEvent);
    if (unit_.weight == kCountField && has_times_) name = "Count";
    builder_.SetFact(DefaultWeightKey(name), std::string(unit_.weight));
    kind_ = FindOrAddKind(builder_, {name, {{std::string(unit_.weight), unit_.type}}});
    const std::string_view process = root_["name"].Text().value_or("unknown");
    thread_ = tasks_.ThreadOf(0, process, index + 1, profile["name"].Text().value_or(process));
    const std::string_view type = profile["type"].Text().value_or("");
    if (type == "sampled") return ReadSamples(profile);
    if (type != "evented") Fail("the type '{:.40}' is neither 'sampled' nor 'evented'", type);
    ReadEvents(profile);
  }

  void ReadSamples(json::Value profile) {
    const std::vector<json::Value> samples = profile["samples"].Items();
    const std::vector<double> weights = profile["weights"].Numbers();
    double at = profile["startValue"].NumberOr(0);
    for (size_t index = 0; index < std::min(samples.size(), weights.size()); ++index) {
      const std::vector<double> frames = samples[index].Numbers();
      StackId stack = EmptyStack(frames.empty() ? StackEnd::kNotWalked : StackEnd::kRoot);
      CheckDepth(frames.size());
      for (const double frame : frames) stack = builder_.Push(stack, FrameAt(IndexOf(frame)));
      if (!(weights[index] >= 0)) Fail("weight {} is negative, or no number", index);
      Add(stack, at, weights[index]);
      at += weights[index];
    }
    if (samples.size() != weights.size()) {
      Fail("there are {}, but {}", Counted(samples.size(), "sample"),
           Counted(weights.size(), "weight"));
    }
  }

  // Each stretch between two events, in which some frame is open, becomes one event.
  void ReadEvents(json::Value profile) {
    std::vector<std::pair<size_t, StackId>> open;
    double last = -std::numeric_limits<double>::infinity();
    size_t number = 0;
    for (const json::Value event : profile["events"].Items()) {
      const double at = event["at"].Number();
      if (!(at >= last)) Fail("event {} has no 'at', or precedes the one before it", number);
      if (!open.empty() && at > last) Add(open.back().second, last, at - last);
      last = at;
      const size_t frame = IndexOf(event["frame"].Number());
      const std::string_view type = event["type"].Text().value_or("");
      if (type == "O") {
        CheckDepth(open.size() + 1);
        const StackId caller = open.empty() ? EmptyStack(StackEnd::kRoot) : open.back().second;
        open.emplace_back(frame, builder_.Push(caller, FrameAt(frame)));
      } else if (type == "C" && !open.empty() && open.back().first == frame) {
        open.pop_back();
      } else {
        Fail("event {} neither opens a frame nor closes the innermost one", number);
      }
      ++number;
    }
    if (const double end = profile["endValue"].Number();
        !open.empty() && end > last && !cut_short_) {
      Add(open.back().second, last, end - last);
    }
  }

  static void CheckDepth(size_t depth) {
    if (depth > kMaxStackFrames)
      Fail("a stack has more than the limit of {} frames", kMaxStackFrames);
  }

  size_t IndexOf(double number) const {
    return json::CheckedIndex(json::Numbers::AsIndex(number), frames_.size(), "shared.frames");
  }

  FrameId FrameAt(size_t index) {
    if (frames_[index]) return *frames_[index];
    const json::Value frame = described_[index];
    const std::string_view name = frame["name"].Text().value_or("");
    const std::string file(frame["file"].Text().value_or(""));
    const ModuleId module = builder_.AddModule({ModuleKind::kFile, file});
    const Line line{
        builder_.AddFunction(names_.NameOf(name, {file}), module), builder_.String(file),
        static_cast<uint32_t>(json::Numbers::AsIndex(frame["line"].Number()).value_or(0))};
    return frames_[index].emplace(builder_.AddNamedFrame(line));
  }

  void Add(StackId stack, double at, double weight) {
    const int64_t value = RoundedValue(weight * unit_.scale);
    if (weight * unit_.scale + static_cast<double>(total_) >= 0x1p62) {
      Fail("the weights add up past the limit of 2^62");
    }
    total_ += value;
    rounded_ += !unit_.is_time() && std::floor(weight) != weight ? 1 : 0;
    const double since_start = at * unit_.scale - (std::isnan(start_) ? 0 : start_);
    const Nanoseconds time = unit_.is_time() ? RoundedValue(std::fmax(since_start, 0)) : 0;
    if (unit_.is_time()) end_ = std::max(end_, time + value);
    builder_.AddEvent(kind_,
                      {.time = time, .thread = thread_, .stack = stack, .values = {&value, 1}});
    ++events_;
  }

  const json::Value root_;
  const bool cut_short_;
  ProfileBuilder& builder_;
  TaskIndex tasks_{builder_};
  const std::vector<json::Value> described_;
  std::vector<std::optional<FrameId>> frames_;
  ScriptNames names_;
  bool has_times_ = false;
  double start_ = NAN;  // In nanoseconds.
  Nanoseconds end_ = 0;
  int64_t total_ = 0;
  uint64_t events_ = 0;
  uint64_t rounded_ = 0;
  // Of the profile being read.
  SpeedscopeUnit unit_;
  KindId kind_ = 0;
  ThreadId thread_ = 0;
};

}  // namespace

bool IsSpeedscope(json::Value root) {
  return root["$schema"].Text().value_or("").find("speedscope") != std::string_view::npos ||
         (root["shared"]["frames"] && root["profiles"]);
}

void ReadSpeedscope(const json::Document& document, const Input& input, ProfileBuilder& builder) {
  for (const std::string_view key : {"profiles", "shared"}) {
    if (document.root()[key]) continue;
    if (!document.cut_short()) Fail("the object at offset 0 has no '{}'", key);
    Fail("it is cut short at offset {}, before its '{}'", input.bytes.size(), key);
  }
  SpeedscopeReader(document, builder).Read();
}

}  // namespace cairn
