#include "ingest/segments/keys.h"

#include <absl/container/inlined_vector.h>

namespace cairn {

ProcessId RecordedProcess::IdIn(ProfileBuilder& builder) {
  if (std::exchange(segment_, builder.segment()) != builder.segment())
    id_ = builder.AddProcess(process_);
  return id_;
}

// A reader takes the latest entry, so a change is stored even if no event follows it.
void RecordedProcess::Change(ProfileBuilder& builder, absl::FunctionRef<void(Process&)> change) {
  change(process_);
  if (segment_) builder.SetProcess(IdIn(builder), process_);
}

void RecordedThread::Enter(ProfileBuilder& builder) {
  segment_ = builder.segment();
  thread_.process = process_->IdIn(builder);
  id_ = builder.AddThread(thread_);
}

void RecordedThread::Rename(ProfileBuilder& builder, std::string_view name) {
  thread_.name = name;
  if (!segment_) return;
  const ThreadId id = IdIn(builder);
  builder.SetThread(id, thread_);
}

StackKey::Held::Held(HeldStacks& owner) : all(owner.all_), index(all.size()) {
  all.push_back(this);
}

StackKey::Held::~Held() {
  all[index] = all.back();
  all[index]->index = index;
  all.pop_back();
}

void StackKey::WhenReady(absl::AnyInvocable<void(StackId)> use) const {
  if (is_ready()) return use(id());
  held_->uses.push_back(std::move(use));
}

StackKey HeldStacks::Promise() {
  StackKey key;
  key.held_ = std::make_shared<StackKey::Held>(*this);
  return key;
}

StackKey HeldStacks::Hold(StackId id) {
  if (id < kFirstStack) return StackKey(id);
  StackKey key = Promise();
  Fulfil(key, id);
  return key;
}

void HeldStacks::Fulfil(const StackKey& key, StackId id) {
  key.held_->id = id;
  key.held_->is_ready = true;
  for (auto& use : std::exchange(key.held_->uses, {})) use(id);
}

void HeldStacks::Carry(ProfileCopier& copier) {
  for (StackKey::Held* held : all_) held->id = copier.StackOf(held->id);
}

void AddKeyedEvent(ProfileBuilder& builder, KindId kind, const KeyedEvent& event,
                   std::span<const int64_t> values, const StackKey* other_stack,
                   size_t other_field) {
  if (event.is_left_out) return;
  using Values = absl::InlinedVector<int64_t, 12>;
  if (other_stack != nullptr) {
    auto add = [&builder, kind, event, other_field,
                all = Values(values.begin(), values.end())](StackId id) mutable {
      all[other_field] = id;
      AddKeyedEvent(builder, kind, event, all);
    };
    if (other_stack->is_ready()) return add(other_stack->id());
    return other_stack->WhenReady(std::move(add));
  }
  const ThreadId thread = event.thread.IdIn(builder);
  if (event.stack.is_ready())
    return builder.AddEvent(kind, {event.time, thread, event.stack.id(), event.cpu, values});
  event.stack.WhenReady([&builder, kind, time = event.time, thread, cpu = event.cpu,
                         kept = Values(values.begin(), values.end())](StackId id) {
    builder.AddEvent(kind, {time, thread, id, cpu, kept});
  });
}

}  // namespace cairn
