#pragma once

#include <map>
#include <string>

#include "profile/builder.h"

namespace cairn {

// Where a process belongs. What is not known is empty.
struct ProcessLabels {
  static ProcessLabels Of(const Process& process, const Profile& slice);

  std::string host;
  std::string service;
  std::string program;
  std::string unit;  // Its systemd service.
  std::string container;
  std::string container_name;  // These three are Kubernetes's.
  std::string pod;
  std::string pod_namespace;
  std::string command_line;
};

// Notes the pod of each container among the slice's facts, since it may be gone by the time of
// delivery. `pod_logs` is the kubelet's folder of links to logs, whose names say this, so the agent
// needs no access to the cluster's API.
void NotePods(std::span<const std::string> containers, const std::string& pod_logs,
              ProfileBuilder& slice);

// From the user's KEY=VALUE words. Throws a UsageError for one that a server would refuse.
std::map<std::string, std::string> ParseLabels(std::span<const std::string> words);

// The text as valid UTF-8, cut to what servers take as a label's value.
std::string AsLabelValue(std::string_view text);

}  // namespace cairn
