#pragma once

#include "support/recording.h"

namespace cairn::test {

// A test that puts probes into programs, which only the kernel capture can.
class Probing : public Recording {
 protected:
  void SetUp() override { NEEDS_BPF(); }

  // Returns what the command printed.
  std::string Probe(const std::string& events, const Words& command) const {
    return MustCairn(Words{"record", "--stackwalk", events, "--"} + command);
  }
  // The fields of each event, in time order.
  std::vector<nlohmann::json> FieldsOf(const std::string& kind, const Words& flags = {}) const {
    std::vector<nlohmann::json> all;
    const nlohmann::json dump = Json(Words{"dump", "--event", kind} + flags);
    for (const nlohmann::json& event : dump["events"]) all.push_back(event["fields"]);
    return all;
  }
  static nlohmann::json Each(const std::vector<nlohmann::json>& all, const std::string& field) {
    nlohmann::json values = nlohmann::json::array();
    for (const nlohmann::json& fields : all) values.push_back(fields.at(field));
    return values;
  }
};

}  // namespace cairn::test
