#include "support/made_profile.h"

#include <absl/strings/str_split.h>

#include <fstream>

#include "analysis/stacks/weighted_paths.h"
#include "profile/writer.h"

namespace cairn::test {

MadeProfile::MadeProfile(std::string module)
    : module_(std::move(module)),
      kind_(builder_.AddKind({"Profile", {{"period", FieldType::kDuration}}})) {
  builder_.AddProcess({1, "p"});
  On(1);
}

// The names are those of a function and of the calls inlined into it.
FrameId MadeProfile::FrameOf(const Words& names) {
  if (const auto known = frames_.find(names); known != frames_.end()) return known->second;
  const std::string& outer = names.front();
  const bool bare = outer.starts_with("0x");
  const bool label = outer.ends_with("_[l]");
  const size_t bang = outer.find('!');
  const ModuleId module =
      builder_.AddModule({bare || label ? ModuleKind::kUnknown : ModuleKind::kFile,
                          bang == std::string::npos ? module_ : outer.substr(0, bang)});
  const ModuleAddress address(bare ? std::stoull(outer, nullptr, 16) : frames_.size());
  const FrameId frame =
      builder_.AddFrame({address, module, static_cast<uint8_t>(label ? Frame::kLabel : 0)});
  std::vector<Line> lines;
  for (std::string name : names) {
    name = name.substr(name.find('!') + 1);
    lines.push_back(
        {builder_.AddFunction(bare ? "" : name.substr(0, name.find("_[")), module, address), 0, 0,
         !lines.empty()});
  }
  builder_.NameFrame(frame, lines);
  return frames_[names] = frame;
}

StackId MadeProfile::Stack(const std::string& text, StackEnd end) {
  std::vector<Words> frames;
  for (const std::string& name : Words(absl::StrSplit(text, ';', absl::SkipEmpty()))) {
    if (name == "[broken]") {
      end = StackEnd::kNoUnwindInfo;
      continue;
    }
    if (frames.empty() || !name.ends_with("_[i]")) frames.emplace_back();
    frames.back().push_back(name);
  }
  StackId stack = EmptyStack(end);
  for (const Words& names : frames) stack = builder_.Push(stack, FrameOf(names));
  return stack;
}

MadeProfile& MadeProfile::On(uint32_t tid, Nanoseconds time) {
  if (!threads_.contains(tid)) threads_[tid] = builder_.AddThread({tid, 0, "t"});
  thread_ = threads_[tid];
  time_ = time;
  return *this;
}

MadeProfile& MadeProfile::Add(int count, const std::string& stack, StackEnd end) {
  const StackId id = Stack(stack, end);
  for (; count > 0; --count, time_ += kPeriod) {
    const auto cpu = static_cast<uint32_t>(count % 3);
    builder_.AddEvent(kind_, {time_, thread_, id, cpu, {{static_cast<int64_t>(kPeriod)}}});
  }
  return *this;
}

Profile MadeProfile::Finish() { return std::move(builder_).Finish(); }

void MadeProfile::Save(const std::string& path) {
  std::ofstream file(path);
  ProfileWriter::WriteAll(builder_, [&](Bytes bytes) { file << AsText(bytes); });
}

std::map<std::string, uint64_t> FoldedOf(const View& view) {
  const WeightedPaths weighted(view, CallPaths::Detail::kGraftsApart);
  std::map<std::string, uint64_t> folded;
  for (const auto& [process, path, weight] : weighted.entries) {
    std::string text;
    for (const SymbolId symbol : weighted.paths.SymbolsOf(path)) {
      text += (text.empty() ? "" : ";") + weighted.paths.symbols()[symbol].Decorated();
    }
    folded[text] += weight;
  }
  return folded;
}

}  // namespace cairn::test
