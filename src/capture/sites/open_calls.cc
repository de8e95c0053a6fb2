#include "capture/sites/open_calls.h"

#include <ranges>

namespace cairn {

OpenCalls::Nest& OpenCalls::NestAt(const Place& place) {
  Nest& nest = nests_[FlowOf(place)];
  for (; !nest.empty() && nest.back().place.sp < place.sp; nest.pop_back()) {
    Call& call = nest.back();
    call.Doubt(call.start.time);
    const AsideKey key = KeyOf(call.kind, call.place);
    aside_.insert_or_assign(key, std::move(call));
  }
  return nest;
}

// Calls of several kinds share a place if one has jumped to another.
OpenCalls::Nest::iterator OpenCalls::Find(Nest& nest, KindId kind, const Place& place) {
  for (auto call = nest.end(); call != nest.begin() && (--call)->place.sp == place.sp;) {
    if (call->kind == kind) return call;
  }
  return nest.end();
}

void OpenCalls::Enter(Call call, bool may_repeat) {
  Nest& nest = NestAt(call.place);
  if (const auto earlier = Find(nest, call.kind, call.place); earlier != nest.end()) {
    if (may_repeat && !earlier->doubted_since &&
        earlier->place.return_address == call.place.return_address) {
      return;
    }
    earlier->Abandon(builder_);
    nest.erase(earlier);
    --count_;
  }
  if (const auto earlier = aside_.extract(KeyOf(call.kind, call.place))) {
    earlier.mapped().Abandon(builder_);
    --count_;
  }
  if (count_ == kMostOpenStretches) return builder_.AddLoss({call.kind, call.start.time, 1});
  nest.push_back(std::move(call));
  ++count_;
}

void OpenCalls::Finish(Call call, const Place& place, int64_t result, Nanoseconds time,
                       bool was_aside) {
  --count_;
  if (call.place.return_address != place.return_address) return call.Abandon(builder_);
  if (call.has_result) call.values[call.values.size() - 2] = result;
  if (was_aside) call.values.back() = 1;
  call.Complete(builder_, time);
}

void OpenCalls::Return(KindId kind, const Place& place, int64_t result, Nanoseconds time) {
  Nest& nest = NestAt(place);
  if (const auto call = Find(nest, kind, place); call != nest.end()) {
    Finish(std::move(*call), place, result, time, false);
    nest.erase(call);
  } else if (auto aside = aside_.extract(KeyOf(kind, place))) {
    Finish(std::move(aside.mapped()), place, result, time, true);
  }
  if (nest.empty()) nests_.erase(FlowOf(place));
}

bool OpenCalls::Jump(KindId kind, const Place& place, bool sees_return, Nanoseconds time) {
  Nest& nest = NestAt(place);
  const auto call = Find(nest, kind, place);
  if (call == nest.end() || call->place.return_address != place.return_address) return false;
  if (!sees_return) call->Doubt(time);
  return true;
}

void OpenCalls::Unwind(const Place& place, Nanoseconds time) {
  if (!nests_.contains(FlowOf(place))) return;
  for (Call& call : std::views::reverse(NestAt(place))) {
    if (std::exchange(call.has_met_unwinding, true)) return;
    call.Doubt(time);
  }
}

void OpenCalls::EndThread(uint32_t tid, Nanoseconds time) {
  const auto nest = nests_.extract(tid);
  if (!nest) return;
  for (const Call& call : nest.mapped()) call.CutOff(builder_, time);
  count_ -= nest.mapped().size();
}

void OpenCalls::ForEach(absl::FunctionRef<void(const Stretch&)> visit) const {
  for (const auto& [flow, nest] : nests_) std::ranges::for_each(nest, visit);
  for (const auto& [key, call] : aside_) visit(call);
}

}  // namespace cairn
