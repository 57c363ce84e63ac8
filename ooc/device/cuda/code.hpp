// Which GPU code this build holds, and which of it a card runs. Architectures are numbered like 90 for 9.0.
#pragma once

#include <vector>

namespace eigenstream::cuda {

/// Ascending.
std::vector<int> built_architectures();

/// That of the code that the driver loads on the current card, which may be older than the card; 0 if there is none.
int loaded_architecture();

}  // namespace eigenstream::cuda
