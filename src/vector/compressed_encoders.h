// Encoders of the compressed IVF kinds that lakesift builds. They throw kInvalidArgument for
// vectors so large that what the file must record of them overflows a float.
#pragma once

#include <memory>

#include "vector/ivf_encoder.h"

namespace lakesift {

inline constexpr int kDefaultRqBits = 4;

std::unique_ptr<IvfEncoder> MakeSqEncoder(const IvfShape& shape);

// Throws kInvalidArgument unless `bits`, for each component, is from 1 to 8.
std::unique_ptr<IvfEncoder> MakeRqEncoder(const IvfShape& shape, int bits);

}  // namespace lakesift
