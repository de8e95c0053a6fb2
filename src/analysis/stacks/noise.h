#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Says how far two sets of recordings can differ by chance.
namespace cairn {

// One figure, such as a function's weight, over the recordings of one side.
struct Spread {
  void Add(double value, double sampling_variance) {
    sum += value;
    squares += value * value;
    sampling += sampling_variance;
  }

  double sum = 0;
  double squares = 0;
  double sampling = 0;  // The variance that the sum has because events come at random.
};

struct SideOfTest {
  size_t runs = 1;
  double event_weight = 1;  // What one event adds, on average.
};

// Half of the width of an interval for each change in a recording's mean. All of them together hold
// their true values with 95% confidence.
std::vector<double> MarginsOf(std::span<const std::pair<Spread, Spread>> figures, SideOfTest before,
                              SideOfTest after);

// What Student's t exceeds, in either direction, with this chance.
double StudentLimit(double chance, int degrees);

}  // namespace cairn
