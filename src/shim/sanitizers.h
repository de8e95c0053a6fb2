#pragma once

namespace cairn::heap {

// LeakSanitizer excuses what the dynamic loader allocates, which it knows by malloc's direct
// caller. That caller is now the shim, so the shim excuses such a call for as long as this lives.
class NoLeak {
 public:
  NoLeak();
  NoLeak(const NoLeak&) = delete;
  ~NoLeak();
};

}  // namespace cairn::heap
