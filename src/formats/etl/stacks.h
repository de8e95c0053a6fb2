#pragma once

#include "formats/etl/code.h"

namespace cairn::etl {

// Gives events their stacks, which Windows logs after them: in halves, or as keys to later records.
class Stacks {
 public:
  Stacks(ProfileBuilder& builder, Code& code) : builder_(builder), code_(code) {}

  // All keys are learnt first. False, here and in Attach, if the record is of another type.
  bool LearnKey(const Record& record);
  // `tid` is the thread whose stack the event gets; kNoTask for whichever runs on its CPU.
  void Expect(const Record& event, uint32_t tid);
  bool Attach(const Record& record);

  // The code must be that of the event's time. Without a stack it has only `ip`, if that is given.
  StackId Intern(const Record& event, ThreadId thread, std::optional<uint64_t> ip = std::nullopt);
  // The thread that the event's stack was taken from, or kNoTask.
  uint32_t ThreadOf(const Record& event) const;
  uint64_t undefined_keys() const { return undefined_keys_; }

 private:
  // Innermost first.
  struct Half {
    Bytes addresses;
    uint8_t pointer_bytes = 8;

    size_t size() const { return addresses.size() / pointer_bytes; }
    uint64_t operator[](size_t index) const;
  };
  struct Halves {
    Half kernel;
    Half user;
    uint32_t tid = kNoTask;
    bool lost = false;  // Its user half has a key that was never defined.
  };
  using Key = std::tuple<uint64_t, uint32_t, uint16_t>;  // Time, thread, and for some the CPU.

  static Key KeyOf(uint64_t ticks, uint32_t tid, uint16_t cpu);

  ProfileBuilder& builder_;
  Code& code_;
  History<Half> definitions_;
  absl::flat_hash_map<Key, const Record*> owners_;
  absl::flat_hash_map<const Record*, Halves> halves_;
  absl::flat_hash_map<uint32_t, std::vector<const Record*>>
      waiting_;  // For a user half, by thread.
  uint64_t undefined_keys_ = 0;
};

}  // namespace cairn::etl
