#pragma once

#include <absl/container/flat_hash_set.h>

#include "ingest/task_table.h"
#include "runtimes/python/decoder.h"

namespace cairn {

// What reads interpreters' frames at each event. Each call throws an Error that says why it cannot.
class InterpreterReaders {
 public:
  virtual ~InterpreterReaders() = default;

  // Publish does this too, but it takes some milliseconds.
  virtual void Load() = 0;
  // With null, the process has none any more.
  virtual void Publish(uint32_t pid, const Interpreter* interpreter) = 0;
  // The same two for HotSpot.
  virtual void LoadForJava() = 0;
  virtual void PublishJvm(uint32_t pid, const cairn_hotspot_process* jvm) = 0;
};

// Follows the interpreters of the recorded processes, tells the readers of them, and takes in what
// those have read. The replay thread owns it.
class Interpreters {
 public:
  Interpreters(ProfileBuilder& builder, Processes& processes, bool is_enabled)
      : builder_(builder), processes_(processes), is_enabled_(is_enabled) {}

  void ReadWith(InterpreterReaders* readers) { readers_ = readers; }
  // Says why the capture cannot read frames, should it meet an interpreter.
  void SetObstacle(std::string why) { obstacle_ = std::move(why); }
  // For when one is likely to start.
  void Prepare();
  void PrepareForJava();

  void NoteMapping(ProcessState& process, const BinaryMapping& mapping);
  // After its fork or exec.
  void NoteProgram(ProcessState& process);
  // A JVM can be read only once it has started, which no event announces.
  void AttachIfJvmHasStarted(ProcessState& process);

  // A number for Decode that no other reader has.
  uint64_t NewReaders(size_t count) { return std::exchange(next_reader_, next_reader_ + count); }
  void ForgetReader(uint64_t reader) { decoder_.Forget(reader); }
  // As python::Decoder's.
  std::shared_ptr<RuntimeStack> Decode(uint64_t reader, std::span<const uint64_t> section) {
    return decoder_.Decode(reader, section);
  }
  // Readies a stack to be placed, and gives the thread its name. False if there is no interpreter.
  bool Adopt(RuntimeStack& stack, ThreadState& thread);
  // Null unless the section is of the process's JVM.
  static std::shared_ptr<hotspot::Sighting> SightingIn(std::span<const uint64_t> section,
                                                       const ProcessState& process);
  // For an event that has no section. Null if the process has no JVM that is read.
  static std::shared_ptr<hotspot::Sighting> SightingNow(const ProcessState& process,
                                                        bool is_held_still);

 private:
  void PublishPython(const ProcessState& process);
  void Attach(ProcessState& process, Interpreter interpreter);
  void Tell(absl::FunctionRef<void(InterpreterReaders&)> call);
  void WarnOnce(std::string text);

  ProfileBuilder& builder_;
  Processes& processes_;
  const bool is_enabled_;
  InterpreterReaders* readers_ = nullptr;
  std::string obstacle_;
  python::Decoder decoder_;
  uint64_t next_reader_ = 0;
  uint32_t last_serial_ = 0;
  absl::flat_hash_set<std::string> warnings_;
};

}  // namespace cairn
