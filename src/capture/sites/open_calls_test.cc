#include "capture/sites/open_calls.h"

#include "profile/scan.h"
#include "support/property.h"

namespace cairn {
namespace {

// Two fibers share a thread. Each calls, returns and throws at random, and a call's argument is its
// number.
TEST(OpenCallsProperty, ReturnsAreExactAndAllElseIsALowerBound) {
  test::ExpectProperty([](const std::vector<uint8_t>& steps) {
    struct Truth {
      Nanoseconds start = 0;
      Nanoseconds end = 0;
      bool has_returned = false;
    };
    ProfileBuilder builder;
    const ThreadKey thread(builder.AddThread({1, builder.AddProcess({1})}));
    const KindId kind =
        builder.AddKind(Stretch::KindOf("call", {{"id"}, {"result"}, {"switched"}}));
    OpenCalls calls(builder);
    std::vector<Truth> truths;
    std::array<std::vector<int64_t>, 2> stacks;
    size_t fiber = 0;
    Nanoseconds now = 0;
    const auto place = [&] {
      return OpenCalls::Place{1, 0, (fiber + 1) * 1'000'000 - 64 * stacks.at(fiber).size(), 0x1234};
    };
    for (const uint8_t step : steps) {
      std::vector<int64_t>& stack = stacks.at(fiber);
      now += 10;
      if (step % 8 == 0) {
        fiber = 1 - fiber;
      } else if (step % 8 < 5 || stack.empty()) {
        stack.push_back(std::ssize(truths));
        truths.push_back({now, kEndOfTime});
        calls.Enter({{kind, {now, thread}, {stack.back(), kNoNumber, 0}}, place()}, false);
      } else if (step % 8 < 7) {
        calls.Return(kind, place(), stack.back(), now);
        truths[stack.back()].end = now;
        truths[stack.back()].has_returned = true;
        stack.pop_back();
      } else {
        calls.Unwind(place(), now);
        for (int depth = step / 8 % 3; depth > 0 && !stack.empty(); --depth, stack.pop_back())
          truths[stack.back()].end = now;
      }
    }
    calls.ForEach([&](const Stretch& call) { call.CutOff(builder, now); });

    const EventTable events = Gather(std::move(builder).Finish().events[kind]);
    RC_ASSERT(events.size() == truths.size());
    for (size_t row = 0; row < events.size(); ++row) {
      const Truth& truth = truths[events.values[0][row]];
      const Nanoseconds end = events.times[row] + events.values[3][row];
      RC_ASSERT(events.times[row] == truth.start);
      RC_ASSERT(events.values[4][row] == (truth.has_returned ? 0 : 1));
      RC_ASSERT(end <= std::min(truth.end, now));
      if (truth.has_returned) RC_ASSERT(end == truth.end);
      RC_ASSERT(events.values[1][row] == (truth.has_returned ? events.values[0][row] : kNoNumber));
    }
  });
}

}  // namespace
}  // namespace cairn
