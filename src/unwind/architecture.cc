#include "unwind/architecture.h"

#include "unwind/x86_64/architecture.h"

namespace cairn {

bool Architecture::HasFrameRecord(const Rule& rule) const {
  const Formula* saved = rule.Find(fp);
  if (saved == nullptr) return false;
  if (*saved == Formula::Load(fp, 0)) return true;
  return rule.cfa.kind == Formula::Kind::kValue && rule.cfa.base == fp &&
         *saved == Formula::Load(kCfa, -rule.cfa.offset) &&
         rule.return_address == Formula::Load(kCfa, saved->offset + 8);
}

const Architecture* ArchitectureOf(Machine machine) {
  return machine == Machine::kAmd64 ? &x86_64::SystemV() : nullptr;
}

const Architecture& HostArchitecture() { return x86_64::SystemV(); }

}  // namespace cairn
