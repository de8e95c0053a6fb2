#pragma once

#include <absl/container/flat_hash_set.h>

#include "ingest/task_table.h"
#include "runtimes/reading/decoder.h"

namespace cairn {

// A cairn_language, or else this one.
using ReaderKind = uint32_t;
inline constexpr ReaderKind kJavaReader = CAIRN_LANGUAGES;

// What reads runtimes' frames at each event. Each call throws an Error that says why it cannot.
class InterpreterReaders {
 public:
  virtual ~InterpreterReaders() = default;

  // Publish does this too, but it takes some milliseconds.
  virtual void Load(ReaderKind kind) = 0;
  // The description is a cairn_interpreter, or for Java a cairn_hotspot_process.
  virtual void Publish(uint32_t pid, ReaderKind kind, const void* description) = 0;
  // The process has no runtime of this kind any more. All languages but Java count as one.
  virtual void Withdraw(uint32_t pid, ReaderKind kind) = 0;
};

// Follows the interpreters of the recorded processes, tells the readers of them, and takes in what
// those have read. The replay thread owns it.
class Interpreters {
 public:
  Interpreters(ProfileBuilder& builder, Processes& processes, bool is_enabled)
      : builder_(builder), processes_(processes), is_enabled_(is_enabled) {}

  void ReadWith(InterpreterReaders* readers) { readers_ = readers; }
  // Says why the capture cannot read frames, should it meet an interpreter.
  void SetObstacle(const std::string& why) { obstacles_.fill(why); }
  // For when one is likely to start.
  void Prepare(ReaderKind kind);

  void NoteMapping(ProcessState& process, const BinaryMapping& mapping);
  // After its fork or exec.
  void NoteProgram(ProcessState& process);
  // A JVM can be read only once it has started, which no event announces.
  void AttachIfJvmHasStarted(ProcessState& process);
  // The kernel cuts a name short, and a JVM has the rest.
  void CompleteName(ThreadState& thread);

  // A number for Decode that no other reader has.
  uint64_t NewReaders(size_t count) { return std::exchange(next_reader_, next_reader_ + count); }
  void ForgetReader(uint64_t reader) { decoder_.Forget(reader); }
  // As Decoder's.
  std::shared_ptr<RuntimeStack> Decode(uint64_t reader, std::span<const uint64_t> section,
                                       ThreadState& thread, Nanoseconds time);
  // Readies a stack to be placed, and gives the thread its name. False if there is no interpreter.
  bool Adopt(RuntimeStack& stack, ThreadState& thread);
  // For an event that has no frames. Null unless it came before the reader knew the interpreter.
  static std::shared_ptr<RuntimeStack> UnreadAt(const ProcessState& process, Nanoseconds time);
  // No later event is unread.
  Nanoseconds last_attached() const { return last_attached_; }
  // Null unless the section is of the process's JVM.
  static std::shared_ptr<hotspot::Sighting> SightingIn(std::span<const uint64_t> section,
                                                       const ProcessState& process);
  // For an event that has no section. Null if the process has no JVM that is read.
  static std::shared_ptr<hotspot::Sighting> SightingNow(const ProcessState& process,
                                                        bool is_held_still);

 private:
  void Publish(const ProcessState& process);
  void Attach(ProcessState& process, const BinaryMapping& mapping, const InterpreterBuild& build);
  void Replace(ProcessState& process, Interpreter interpreter);
  void PageInConstants(ProcessState& process);
  void Advise(const ProcessState& process) const;
  void Tell(ReaderKind kind, absl::FunctionRef<void(InterpreterReaders&)> call);
  std::optional<Remote> OpenRemote(const ProcessState& process);
  void WarnOnce(std::string text);

  ProfileBuilder& builder_;
  Processes& processes_;
  const bool is_enabled_;
  InterpreterReaders* readers_ = nullptr;
  std::array<std::string, kJavaReader + 1> obstacles_;  // By ReaderKind.
  Decoder decoder_;
  uint64_t next_reader_ = 0;
  Nanoseconds last_attached_ = 0;
  uint32_t last_serial_ = 0;
  absl::flat_hash_set<std::string> warnings_;
};

}  // namespace cairn
