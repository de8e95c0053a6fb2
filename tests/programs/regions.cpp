// A function with an OpenMP region, which the compiler outlines.
#include "common.h"

namespace grid {

STEP void relax(int threads) {
#pragma omp parallel num_threads(threads)
  BURN_MS(100);
}

}  // namespace grid

int main(int count, char** /*words*/) { grid::relax(count); }
