#include "ingest/stack_builder.h"

#include "unwind/fast/native_fast_walker.h"

namespace cairn {
namespace {

uint64_t Pack(const WalkedFrame& frame) {
  return (frame.pc.value & CAIRN_FRAME_PC_MASK) | (frame.is_return ? 0 : CAIRN_FRAME_EXACT) |
         static_cast<uint64_t>(frame.source) << CAIRN_FRAME_SOURCE_SHIFT;
}

const Rule* RuleAt(const std::optional<CodeLocation>& location, bool is_return) {
  if (!location || location->rules == nullptr) return nullptr;
  return location->rules->RuleAt({location->address, is_return});
}

}  // namespace

class StackBuilder::ProcessCode : public CodeMap {
 public:
  ProcessCode(const Profile& profile, ModuleCatalog& modules, ProcessState& process,
              Nanoseconds time)
      : profile_(profile), modules_(modules), process_(process), time_(time) {}

  ProcessState& process() const { return process_; }
  Nanoseconds time() const { return time_; }

  std::optional<CodeLocation> Locate(ProcessAddress address) override {
    if (last_ == nullptr || !last_->range.Contains(address)) {
      last_ = process_.space.Find(address, time_);
    }
    if (last_ == nullptr) return std::nullopt;
    const ModuleAddress in_module = last_->ToModule(address);
    const ModuleRange mapped{last_->module_start, last_->ToModule(last_->range.end)};
    return CodeLocation{last_->module, in_module,
                        modules_.Load(last_->module).RulesAt(in_module, mapped, time_),
                        profile_.modules[last_->module].identity.kind == ModuleKind::kGenerated};
  }

 private:
  const Profile& profile_;
  ModuleCatalog& modules_;
  ProcessState& process_;
  Nanoseconds time_;
  const Mapping* last_ = nullptr;
};

StackId StackBuilder::Build(const StackRecord& record, ThreadState& thread) {
  ProcessCode code(builder_.profile(), modules_, *thread.process, record.time);
  frames_.assign(record.kernel.begin(), record.kernel.end());
  kernel_depth_ = frames_.size();
  labels_.assign(record.labels.begin(), record.labels.end());
  const StackEnd end = std::visit(
      [&]<typename User>(const User& user) {
        if constexpr (std::is_same_v<User, StackEnd>) {
          return user;
        } else {
          return Take(user, code);
        }
      },
      record.user);
  if (frames_.empty()) return EmptyStack(end);
  const StackId stack =
      Intern(end, std::holds_alternative<FastWalk>(record.user), code, thread.recent);
  if (frames_.size() > kernel_depth_) AuditIfHot(thread.recent, code);
  ++counts_.walked;
  counts_.broken += IsBroken(thread.recent.end) ? 1 : 0;
  return labels_.empty() ? stack : label_frames_.Insert(labels_, thread, kernel_depth_);
}

StackEnd StackBuilder::Take(const FastWalk& walk, ProcessCode& /*code*/) {
  frames_.insert(frames_.end(), walk.frames.begin(), walk.frames.end());
  return walk.end;
}

StackEnd StackBuilder::Take(const CallChain& chain, ProcessCode& code) {
  WalkedFrame frame;
  for (const uint64_t address : chain.addresses) {
    frame = {ProcessAddress(address), frames_.size() > kernel_depth_, FrameSource::kFramePointer};
    frames_.push_back(Pack(frame));
  }
  const Rule* last = RuleAt(code.LocateFrame(frame.pc, frame.is_return), frame.is_return);
  return last != nullptr && last->IsRoot() ? StackEnd::kRoot : chain.end_unless_root;
}

StackEnd StackBuilder::Take(const HandOver& hand_over, ProcessCode& code) {
  modules_.Tidy();
  const IngestOptions& options = modules_.options();
  const Walk walk = WalkStack(
      hand_over.registers, *hand_over.memory, code,
      {options.architecture, options.max_depth, options.sources.Has(FrameSource::kFramePointer)});
  std::ranges::transform(walk.frames, std::back_inserter(frames_), Pack);
  if (!code.process().labelled.empty()) {
    if (const auto* copy = dynamic_cast<const StackCopy*>(hand_over.memory))
      labels_ = FindLabels(*copy, walk);
  }
  if (hand_over.tables != nullptr) Publish(hand_over, walk, code);
  return walk.end;
}

void StackBuilder::Publish(const HandOver& hand_over, const Walk& walk, ProcessCode& code) {
  FastTables& tables = *hand_over.tables;
  fast_tables_.insert(&tables);
  for (const WalkedFrame& frame : walk.frames) {
    const std::optional<CodeLocation> location =
        code.Locate(frame.is_return ? frame.pc - 1 : frame.pc);
    if (!location || location->rules == nullptr || location->generated) continue;
    walked_modules_.insert(location->rules);
    tables.PublishCode(*location->rules, location->address);
  }
  ProcessState& process = code.process();
  const std::pair current(hand_over.generation, walked_modules_.size());
  if (std::exchange(process.published, current) == current && tables.HasSpace(current.first))
    return;
  std::vector<FastTables::MappedModule> mapped;
  for (const Mapping& mapping : process.space.MappingsAt(code.time())) {
    ModuleRules* rules = modules_.Load(mapping.module).RulesIfLoaded();
    if (walked_modules_.contains(rules))
      mapped.push_back({mapping.range, mapping.module_start, rules});
  }
  tables.PublishSpace(hand_over.generation, mapped);
}

FrameId StackBuilder::FrameOf(uint64_t packed, bool in_kernel, ProcessCode& code) {
  if (in_kernel) {
    const bool is_return = packed != frames_.front();
    return builder_.AddFrame({ModuleAddress(packed), modules_.Kernel(),
                              static_cast<uint8_t>(is_return ? Frame::kReturn : 0)});
  }
  const WalkedFrame walked = UnpackFrame(packed);
  const std::optional<CodeLocation> location = code.LocateFrame(walked.pc, walked.is_return);
  Frame frame{location ? location->address : ModuleAddress(walked.pc.value),
              location ? location->module : modules_.Unknown(),
              static_cast<uint8_t>(walked.is_return ? Frame::kReturn : 0), walked.source};
  if (location && location->generated) {
    frame.address = modules_.Load(frame.module).FrameAddress(frame.inside(), code.time()) +
                    (walked.is_return ? 1 : 0);
  }
  const auto [entry, added] = frame_ids_.try_emplace(frame);
  if (!added) return entry->second;

  if (modules_.UsesFileOffsets(frame.module)) frame.flags |= Frame::kFileOffset;
  if (const Rule* rule = RuleAt(location, walked.is_return)) {
    if (location->rules->architecture().HasFrameRecord(*rule)) frame.flags |= Frame::kFrameRecord;
    // The kernel plants this address: it is exact, and no call precedes it.
    if (rule->signal_frame) frame.flags &= ~Frame::kReturn;
  }
  return entry->second = builder_.AddFrame(frame);
}

void StackBuilder::Audit(uint64_t packed, ProcessCode& code) {
  const WalkedFrame frame = UnpackFrame(packed);
  const std::optional<CodeLocation> location =
      code.Locate(frame.is_return ? frame.pc - 1 : frame.pc);
  if (!location || location->rules == nullptr || !location->rules->Audit(location->address)) return;
  for (FastTables* tables : fast_tables_) tables->PublishCode(*location->rules, location->address);
}

// Wrong unwind info can lead to a return address that passes every check.
void StackBuilder::AuditIfHot(const RecentStack& recent, ProcessCode& code) {
  constexpr uint8_t kHotCount = 3;
  constexpr Nanoseconds kHeadStart = kSecond;
  constexpr int kShareOfTime = 50;
  const RecentStack::Level& leaf = recent.levels[recent.levels.size() - 1 - kernel_depth_];
  if (leaf.frame >= leaf_counts_.size()) leaf_counts_.resize(leaf.frame + 1);
  uint8_t& count = leaf_counts_[leaf.frame];
  if (count > kHotCount || ++count <= kHotCount) return;
  if (next_audit_ > code.time() + kHeadStart) {
    count = 0;
    return;
  }
  const Nanoseconds before = Now(CLOCK_THREAD_CPUTIME_ID);
  Audit(leaf.packed, code);
  next_audit_ =
      std::max(next_audit_, code.time()) + (Now(CLOCK_THREAD_CPUTIME_ID) - before) * kShareOfTime;
}

bool StackBuilder::IsPlausibleCall(const RecentStack::Level& caller,
                                   const RecentStack::Level& callee, ProcessCode& code) {
  if (plausible_calls_.contains({caller.frame, callee.frame})) return true;
  if (!IsPlausibleStep(UnpackFrame(caller.packed), UnpackFrame(callee.packed), code)) {
    Audit(callee.packed, code);
    return false;
  }
  plausible_calls_.insert({caller.frame, callee.frame});
  return true;
}

// The fast walker checks no return address, so each call that it reports is checked here, once.
StackId StackBuilder::Intern(StackEnd end, bool check_calls, ProcessCode& code,
                             RecentStack& recent) {
  std::vector<RecentStack::Level>& levels = recent.levels;
  const Nanoseconds earlier = std::min(recent.time, code.time());
  size_t same = 0;
  if (recent.end == end && code.process().space.last_replacement() < earlier) {
    const size_t most = std::min(levels.size(), frames_.size());
    while (same < most && !levels[same].generated &&
           levels[same].packed == frames_[frames_.size() - 1 - same])
      ++same;
  }
  levels.resize(same);
  for (size_t i = frames_.size() - same; i-- > 0;) {
    const bool in_kernel = i < kernel_depth_;
    RecentStack::Level level{frames_[i], FrameOf(frames_[i], in_kernel, code)};
    level.generated = builder_.profile().KindOf(level.frame) == ModuleKind::kGenerated;
    if (check_calls && !in_kernel && !levels.empty() &&
        !IsPlausibleCall(levels.back(), level, code)) {
      end = StackEnd::kBadReturnAddress;
      levels.clear();
    }
    level.stack =
        builder_.Push(levels.empty() ? EmptyStack(end) : levels.back().stack, level.frame);
    levels.push_back(level);
  }
  recent.end = end;
  recent.time = code.time();
  return levels.back().stack;
}

}  // namespace cairn
