// Converts between Roaring bitmaps and dense ones (bits.h), a word at a time.
#pragma once

#include <roaring/roaring.hh>

#include <cstdint>

namespace lakesift {

// In both, bit `first_bit` + i of `words` stands for the value `begin` + i, for the values from
// `begin` to just below `end`. 0 <= begin < end <= 2^32.

roaring::Roaring RoaringFromBits(const std::uint64_t* words, std::size_t first_bit,
                                 std::int64_t begin, std::int64_t end);

// Sets the bits of the values that `values` holds, and leaves the others as they are.
void OrRoaringIntoBits(const roaring::Roaring& values, std::int64_t begin, std::int64_t end,
                       std::uint64_t* words, std::size_t first_bit);

// Takes over a result of CRoaring's C interface. Throws std::bad_alloc if it is null.
roaring::Roaring OwnRoaring(roaring::api::roaring_bitmap_t* bitmap);

}  // namespace lakesift
