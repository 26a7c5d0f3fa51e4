// Runs the fuzz targets, without libFuzzer, on their seeds and on what once broke them.
#include <gtest/gtest.h>

#include <filesystem>

#include "harness.h"
#include "support/test_support.h"

namespace lakesift::fuzz {
namespace {

class ReplayTest : public testing::TestWithParam<const Target*> {};

// A seed that is refused would leave the fuzzer at the door.
TEST_P(ReplayTest, SeedsAreUsedToTheEnd) {
  Prepare(*GetParam());
  const std::vector<std::string> seeds = GetParam()->seeds();
  ASSERT_FALSE(seeds.empty());
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    EXPECT_LE(seeds[i].size(), GetParam()->max_input_bytes) << "seed " << i;
    EXPECT_EQ(fuzz::Run(*GetParam(), seeds[i]), "") << "seed " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, ReplayTest,
                         testing::ValuesIn(AllTargets().begin(), AllTargets().end()),
                         [](const auto& test) { return std::string(test.param->name); });

// A file is named TARGET-WHAT.refused or TARGET-WHAT.accepted.
TEST(FindingsTest, EndAsTheirNamesSay) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(LAKESIFT_FUZZ_FINDINGS)) {
    const std::string name = file.path().filename();
    SCOPED_TRACE(name);
    const auto target =
        std::ranges::find(AllTargets(), name.substr(0, name.find('-')), &Target::name);
    ASSERT_NE(target, AllTargets().end());
    Prepare(**target);
    const std::string refusal = fuzz::Run(**target, ReadWholeFile(file.path()));
    EXPECT_EQ(file.path().extension(), refusal.empty() ? ".accepted" : ".refused") << refusal;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace lakesift::fuzz
