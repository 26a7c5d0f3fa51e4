#include "base/huge_pages.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <span>
#include <vector>

namespace lakesift {
namespace {

TEST(HugePagesTest, FreeingABlockLeavesItsNeighbours) {
  const auto size_of = [](std::size_t i) { return 1 + i * 9973; };
  std::vector<std::shared_ptr<float[]>> blocks;
  for (std::size_t i = 0; i < 50; ++i) {
    blocks.push_back(AllocateOnHugePages(size_of(i)));
    std::fill_n(blocks[i].get(), size_of(i), static_cast<float>(i));
    if (i % 2 == 1) blocks[i - 1] = nullptr;
  }
  for (std::size_t i = 1; i < blocks.size(); i += 2) {
    const std::span values(blocks[i].get(), size_of(i));
    EXPECT_EQ(std::ranges::count(values, static_cast<float>(i)), std::ssize(values));
  }
}

}  // namespace
}  // namespace lakesift
