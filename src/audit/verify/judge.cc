#include "audit/verify/judge.h"

#include <algorithm>
#include <ranges>

namespace cairn::verify {
namespace {

using Kind = Unwinders::Kind;

constexpr size_t kMaxRevealed = 64;
constexpr size_t kMaxSuspects = 1024;

void Place(Judgement& judgement, ProcessAddress address, const TracedProcess& process) {
  const TracedProcess::Code* code = process.CodeAt(address);
  judgement.module = code != nullptr ? code->module : TracedModules::kNone;
  if (judgement.module == TracedModules::kNone) return;
  judgement.address = code->module_start + (address - code->range.start);
}

std::vector<ProcessAddress> CallersIn(const Walk& walk, size_t first) {
  std::vector<ProcessAddress> callers;
  for (size_t i = first; i < walk.frames.size(); ++i) callers.push_back(walk.frames[i].pc);
  return callers;
}

}  // namespace

bool Judge::TrackFrameRecord(ProcessAddress pc, const TracedProcess& process) {
  const auto location = SourcesView(process, modules_, unwinders_.all().front().sources).Locate(pc);
  CallStack::Level* level = truth_.innermost();
  if (level == nullptr || !location || location->rules == nullptr) return false;
  const Rule* rule = location->rules->RuleAt({location->address});
  const bool has_record = rule != nullptr && HostArchitecture().HasFrameRecord(*rule);
  if (!has_record && level->framed_function.value == 0) return false;
  const ModuleAddress start =
      location->rules->FunctionAt(location->address).value_or(ModuleRange()).start;
  if (has_record) level->framed_function = start;
  return level->framed_function == start;
}

void Judge::Look(pid_t thread, const Registers& registers, const TracedProcess& process) {
  const Moment moment{thread, registers, process, truth_};
  const bool after_frame_record =
      TrackFrameRecord(ProcessAddress(*registers.Get(HostArchitecture().pc)), process);
  const auto [recorded, was_fast] = unwinders_.WalkAsRecorder(moment);
  Consider(0, recorded, moment, after_frame_record);
  if (was_fast && !IsBroken(recorded.end)) {
    const Walk full = unwinders_.WalkWith(unwinders_.all().front(), moment);
    ++report_.fast_finished;
    // Only the recorder's walkers have rules for generated code.
    const bool has_generated = std::ranges::any_of(recorded.frames, [&](const WalkedFrame& frame) {
      const TracedProcess::Code* code = process.CodeAt(frame.pc);
      return code != nullptr && code->module == TracedModules::kNone;
    });
    if (!has_generated &&
        (full.end != recorded.end || CallersIn(full, 0) != CallersIn(recorded, 0)))
      ++report_.fast_different;
  }
  for (size_t index = 1; index < unwinders_.all().size(); ++index)
    Consider(index, unwinders_.WalkWith(unwinders_.all()[index], moment), moment,
             after_frame_record);
}

void Judge::Consider(uint8_t index, const Walk& walk, const Moment& moment,
                     bool after_frame_record) {
  const Kind kind = unwinders_.all()[index].kind;
  Judgement judgement{index, Verdict::kRight, walk.end, after_frame_record};
  ProcessAddress last_right = walk.frames.front().pc;
  size_t matched = 1;
  for (const CallStack::Level& level : std::views::reverse(truth_.levels())) {
    if (level.interrupted && kind == Kind::kShadow) continue;
    if (matched == walk.frames.size() || walk.frames[matched].pc != level.resumes_at) {
      judgement.verdict = matched == walk.frames.size() ? Verdict::kCut : Verdict::kWrong;
      break;
    }
    last_right = level.interrupted ? level.resumes_at : level.resumes_at - 1;
    judgement.after_frame_record = false;
    ++matched;
  }
  Place(judgement, last_right, moment.process);
  if (judgement.verdict == Verdict::kRight && !truth_.whole()) {
    Addresses callers = CallersIn(walk, matched);
    callers.resize(std::min(callers.size(), kMaxRevealed));
    ++claims_[{judgement, revealed_.size(), !truth_.levels().empty(),
               &*claimed_callers_.insert(std::move(callers)).first}];
    return;
  }
  if (judgement.verdict == Verdict::kRight) {
    if (matched < walk.frames.size()) judgement.verdict = Verdict::kWrong;
    if (matched == walk.frames.size() && index == 0 && IsBroken(walk.end)) {
      judgement.verdict = Verdict::kCut;
    }
  }
  if (judgement.verdict != Verdict::kWrong || kind != Kind::kRules) {
    scorecard_.Add(judgement);
    return;
  }
  if (suspects_.size() == kMaxSuspects) SettleSuspects(nullptr);
  suspects_.emplace_back(judgement, CallersIn(walk, 1));
}

void Judge::SettleSuspects(const Addresses* destination) {
  for (auto& [judgement, callers] : std::exchange(suspects_, {})) {
    if (destination != nullptr && !callers.empty()) {
      const auto [said, true_one] = std::ranges::mismatch(callers, *destination);
      if (said == callers.end() && true_one != destination->end())
        judgement.verdict = Verdict::kCut;
      if (true_one == destination->end() && (said == callers.end() || !truth_.whole())) {
        judgement.verdict = Verdict::kRight;
      }
    }
    scorecard_.Add(judgement);
  }
}

void Judge::Note(CallStack::Change change, ProcessAddress pc, const TracedProcess& process) {
  if (change == CallStack::Change::kNone) return;
  if (change == CallStack::Change::kRevealed) revealed_.push_back(pc);
  if (change == CallStack::Change::kUnwound || change == CallStack::Change::kLost) {
    Addresses destination = {pc};
    for (const auto& level : std::views::reverse(truth_.levels())) {
      destination.push_back(level.resumes_at);
    }
    SettleSuspects(&destination);
  }
  SettleSuspects(nullptr);
  if (change == CallStack::Change::kLost) Settle(process);
}

void Judge::Settle(const TracedProcess& process) {
  SettleSuspects(nullptr);
  for (const auto& [claim, count] : claims_) {
    const auto revealed = std::span(revealed_).subspan(claim.revealed_before);
    if (revealed.empty() && !claim.has_known_caller) continue;
    Judgement judgement = claim.if_right;
    const Addresses& said = *claim.callers;
    const size_t known = std::min(revealed.size(), kMaxRevealed);
    const size_t matched = std::ranges::mismatch(said, revealed).in1 - said.begin();
    // A shadow stack that was laid out in software holds only what was known at the time.
    const bool excused = unwinders_.all()[judgement.unwinder].kind == Kind::kShadow && said.empty();
    if (matched < known && !excused) {
      judgement.verdict = matched == said.size() ? Verdict::kCut : Verdict::kWrong;
      if (matched > 0) Place(judgement, revealed[matched - 1] - 1, process);
    } else if (judgement.unwinder == 0 && IsBroken(judgement.end)) {
      judgement.verdict = Verdict::kCut;
      if (!said.empty()) Place(judgement, said.back() - 1, process);
    }
    scorecard_.Add(judgement, count);
  }
  claims_.clear();
  claimed_callers_.clear();
  revealed_.clear();
}

}  // namespace cairn::verify
