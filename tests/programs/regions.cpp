// A function with an OpenMP region, which the compiler outlines.
#include "common.h"

namespace grid {

STEP void relax() {
#pragma omp parallel num_threads(1)
  BURN_MS(100);
}

}  // namespace grid

int main() { grid::relax(); }
