#include "analysis/health/doctor_json.h"

namespace cairn {
namespace {

Json ListOfTexts(const std::vector<std::string>& texts) {
  Json list = Json::Array();
  for (const std::string& text : texts) list.Push(text);
  return list;
}

}  // namespace

Json& SetTally(const StackTally& tally, Json& object) {
  return object.Set("stacks", tally.stacks)
      .Set("whole", tally.whole())
      .Set("repaired", tally.repaired)
      .Set("broken", tally.broken);
}

Json ToJson(const Profile& profile, const ThreadHealth& health) {
  const Thread& thread = profile.threads[health.thread];
  Json object = Json::Object(
      {{"pid", profile.processes[thread.process].pid}, {"tid", thread.tid}, {"name", thread.name}});
  return SetTally(health, object);
}

Json ToJson(const Diagnosis& found, const Weight& weight) {
  return Json::Object({{"function", found.function},
                       {"module", found.module},
                       {"stacks", found.stacks},
                       {"weight", weight.Shown(found.weight)},
                       {"cause", found.cause},
                       {"probable", found.probable},
                       {"detail", found.detail},
                       {"evidence", ListOfTexts(found.evidence)},
                       {"source", found.source.empty() ? Json() : Json(found.source)},
                       {"repaired", found.repaired},
                       {"fix", found.fix},
                       {"directives", ListOfTexts(found.directives)}});
}

}  // namespace cairn
