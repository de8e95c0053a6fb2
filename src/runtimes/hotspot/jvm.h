#pragma once

#include <mutex>

#include "runtimes/hotspot/compiled_method.h"
#include "runtimes/hotspot/methods.h"
#include "runtimes/hotspot/stepper.h"
#include "runtimes/hotspot/thread_names.h"

namespace cairn::hotspot {

// The reader knows the frames of x86-64 only.
bool CanBeReadHere();

inline bool RunsMethods(const cairn_hotspot_frame& frame) {
  return frame.kind < CAIRN_HOTSPOT_ADAPTER;
}

// One running JVM. It turns what a walk has noted of its frames into methods and lines. Any thread
// may call it.
class Jvm {
 public:
  // What one native frame was doing.
  struct Meaning {
    std::string name;                  // Of its piece of generated code. Empty if it is not known.
    std::vector<RuntimeFrame> frames;  // Innermost first, and without the hidden ones.
    bool is_unread = false;            // It ran Java methods, but which ones is not known.
    // A virtual thread gets its frames back from the heap a few at a time. Those return to a stub
    // that fetches more.
    bool may_hide_callers = false;
    bool has_sure_caller = true;
  };

  // Null while it is still starting. Throws an Error that says why it can never be read.
  static std::unique_ptr<Jvm> Attach(const TableVariables& variables, uint64_t bias, Remote remote,
                                     uint32_t serial);

  const cairn_hotspot_process& process() const { return process_; }
  // Absent once the process has gone.
  std::optional<Counts> CountsNow() { return stepper_.CountsNow(); }
  // As ThreadNames's.
  std::optional<std::string> WholeNameOf(uint32_t tid, std::string_view start);
  bool IsInCodeHeap(ProcessAddress address);
  Stepper::Step StepFrom(const Registers& registers, const Memory& stack, bool is_exact,
                         bool has_java_callee);
  std::shared_ptr<const Meaning> MeaningOf(const cairn_hotspot_frame& frame, bool is_exact,
                                           std::optional<Counts> counts);

 private:
  Jvm(VmStructs structs, Remote remote, uint32_t version, const cairn_hotspot_process& process);

  Meaning OfInterpreted(const cairn_hotspot_frame& frame, std::optional<Counts> counts);
  Meaning OfCompiled(const cairn_hotspot_frame& frame, bool is_exact, std::optional<Counts> counts);
  Meaning OfStub(const cairn_hotspot_frame& frame) const;
  const CompiledMethod& CompiledMethodOf(const cairn_hotspot_frame& frame);

  const VmStructs structs_;
  const Remote remote_;
  const uint32_t version_;
  const cairn_hotspot_process process_;
  std::mutex mutex_;
  Stepper stepper_;
  Methods methods_;
  ThreadNames thread_names_{process_, structs_, remote_};
  absl::flat_hash_map<uint32_t, std::unique_ptr<CompiledMethod>> compiled_;  // By number.
  size_t compiled_bytes_ = 0;
  // Those of compiled code and stubs: by position, number, shape and exactness.
  absl::flat_hash_map<std::tuple<uint64_t, uint32_t, uint8_t, bool>, std::shared_ptr<const Meaning>>
      meanings_;
};

// What an event tells of the JVM that it happened in.
struct Sighting {
  std::shared_ptr<Jvm> jvm;
  std::optional<Counts> counts;              // Absent if those at the event are not known.
  std::vector<cairn_hotspot_frame> frames;   // As in a section.
  std::vector<cairn_hotspot_frame> in_heap;  // The same.
};

}  // namespace cairn::hotspot
