#include "agent/labels.h"

#include <gtest/gtest.h>

namespace cairn {
namespace {

std::string UnitAndService(const std::string& cgroup) {
  const ProcessLabels labels = ProcessLabels::Of({.name = "worker/7", .cgroup = cgroup}, Profile());
  return labels.unit + " " + labels.service;
}

TEST(ProcessLabels, OnlyNamesThatLastBecomeLabels) {
  EXPECT_EQ(UnitAndService("/system.slice/postgresql@15-main.service"),
            "postgresql@15-main.service postgresql");
  for (const std::string peer : {"3-10.0.0.1:22-10.0.0.2:5555", "4-::1:22-::1:5555", "5-811-0"})
    EXPECT_EQ(UnitAndService("/system.slice/ssh@" + peer + ".service"), "ssh@.service ssh");
  EXPECT_EQ(UnitAndService("/user.slice/user@1000.service/app-9.scope"),
            "user@1000.service worker");
  EXPECT_EQ(UnitAndService("/user.slice/session-12.scope"), " worker");
}

}  // namespace
}  // namespace cairn
