#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>

#include "profile/copier.h"

// An ID means something in one segment only. Whatever stays open for a while, such as a wait, a
// call or a disk request, holds keys, and turns them into IDs when its event is added. The thread
// that owns the builder owns all keys.
namespace cairn {

class TextKey {
 public:
  TextKey() = default;
  explicit TextKey(std::string_view text) : text_(text) {}

  StringId IdIn(ProfileBuilder& builder) {
    if (std::exchange(segment_, builder.segment()) != builder.segment())
      id_ = builder.String(text_);
    return id_;
  }

 private:
  std::string text_;
  std::optional<uint32_t> segment_;
  StringId id_ = 0;
};

// A process or a thread enters a segment with its first event there.
class RecordedProcess {
 public:
  explicit RecordedProcess(Process process) : process_(std::move(process)) {}

  const Process& get() const { return process_; }
  ProcessId IdIn(ProfileBuilder& builder);
  void Change(ProfileBuilder& builder, absl::FunctionRef<void(Process&)> change);

 private:
  Process process_;
  std::optional<uint32_t> segment_;
  ProcessId id_ = 0;
};

class RecordedThread {
 public:
  RecordedThread(Thread thread, std::shared_ptr<RecordedProcess> process)
      : thread_(std::move(thread)), process_(std::move(process)) {}

  const Thread& get() const { return thread_; }
  const RecordedProcess& process() const { return *process_; }
  ThreadId IdIn(ProfileBuilder& builder) {
    if (segment_ != builder.segment()) [[unlikely]]
      Enter(builder);
    return id_;
  }
  void Rename(ProfileBuilder& builder, std::string_view name);

 private:
  void Enter(ProfileBuilder& builder);

  Thread thread_;
  std::shared_ptr<RecordedProcess> process_;
  std::optional<uint32_t> segment_;
  ThreadId id_ = 0;
};

class ThreadKey {
 public:
  ThreadKey() = default;
  explicit ThreadKey(std::shared_ptr<RecordedThread> thread) : thread_(std::move(thread)) {}
  // For a profile that has only one segment.
  explicit ThreadKey(ThreadId id) : id_(id) {}

  ThreadId IdIn(ProfileBuilder& builder) const { return thread_ ? thread_->IdIn(builder) : id_; }
  // Tells it from all other threads.
  uint64_t serial() const { return thread_ ? thread_->get().key : id_; }

 private:
  std::shared_ptr<RecordedThread> thread_;
  ThreadId id_ = 0;
};

class HeldStacks;

// A stack, which a worker may still be walking.
class StackKey {
 public:
  StackKey() = default;
  // For an empty stack, and for a profile that has only one segment.
  explicit StackKey(StackId id) : id_(id) {}

  bool is_ready() const { return !held_ || held_->is_ready; }
  // In the open segment. It must be ready.
  StackId id() const { return held_ ? held_->id : id_; }
  // Calls `use` now, or else once the walk is done, which is before the segment is sealed.
  void WhenReady(absl::AnyInvocable<void(StackId)> use) const;

 private:
  friend class HeldStacks;
  struct Held {
    explicit Held(HeldStacks& owner);
    Held(const Held&) = delete;
    ~Held();

    std::vector<Held*>& all;
    size_t index;  // In `all`.
    StackId id = 0;
    bool is_ready = false;
    std::vector<absl::AnyInvocable<void(StackId)>> uses;
  };

  std::shared_ptr<Held> held_;
  StackId id_ = EmptyStack(StackEnd::kNotWalked);
};

// Makes StackKeys, and must outlive them.
class HeldStacks {
 public:
  StackKey Hold(StackId id);
  // A key that is not ready until Fulfil is called for it.
  StackKey Promise();
  static void Fulfil(const StackKey& key, StackId id);
  // Copies each held stack into the next segment, with its names. All of them must be ready.
  void Carry(ProfileCopier& copier);

 private:
  friend class StackKey;

  std::vector<StackKey::Held*> all_;
};

struct KeyedEvent {
  Nanoseconds time = 0;
  ThreadKey thread;
  StackKey stack;
  uint32_t cpu = kNoCpu;
  bool is_left_out = false;  // Its process had paused its recording.
};

// Adds the event as soon as its stack is ready. With `other_stack`, that replaces the value of the
// field `other_field`.
void AddKeyedEvent(ProfileBuilder& builder, KindId kind, const KeyedEvent& event,
                   std::span<const int64_t> values, const StackKey* other_stack = nullptr,
                   size_t other_field = 0);

}  // namespace cairn
