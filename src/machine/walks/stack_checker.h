#pragma once

#include "machine/binaries/binary_catalog.h"
#include "machine/walks/stack_job.h"

namespace cairn {

class LockedCode;

// Does the StackJobs of one process: walks a hand-over and teaches the fast walker what it lacked,
// describes frames, and checks calls. One thread uses it at a time, and any number run at once.
class StackChecker {
 public:
  explicit StackChecker(const BinaryCatalog& binaries)
      : options_(binaries.options()), publisher_(binaries.publisher()) {}

  // Afterwards every frame has its facts, and the frames outside a false call are gone.
  void Run(StackJob& job);

 private:
  void WalkHandOver(StackJob& job, LockedCode& code);
  void Publish(const StackJob& job, const Walk& walk, LockedCode& code);
  void CheckCalls(StackJob& job, LockedCode& code);

  const MachineOptions& options_;
  RulePublisher& publisher_;
  // The generation of the last space that was published, and how many mappings it had.
  std::pair<uint32_t, size_t> published_;
  // The last walk. The next one usually shares its outer frames.
  std::weak_ptr<const CodeSnapshot> last_code_;
  std::vector<PlacedFrame> last_frames_;
};

}  // namespace cairn
