#pragma once

#include "audit/finding.h"
#include "base/json.h"

namespace cairn {

// Findings in SARIF 2.1.0, which code hosts show beside a change.
class SarifReport {
 public:
  void Add(const std::string& binary, const Finding& finding, const std::string& fix);
  Json Finish(bool has_succeeded) const;

 private:
  Json results_ = Json::Array();
};

}  // namespace cairn
