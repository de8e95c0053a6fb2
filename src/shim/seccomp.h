#pragma once

namespace cairn::heap {

// Finds the originals of the functions through which programs confine themselves.
void FindSeccompFunctions();

}  // namespace cairn::heap
