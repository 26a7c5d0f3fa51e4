#include "base/errors.h"

#include <gtest/gtest.h>

#include "support/test_support.h"

namespace lakesift {
namespace {

TEST(ErrorsTest, AFailedCheckIsAnErrorOfOursThatSaysWhere) {
  const int rows = 1;
  EXPECT_THAT([&] { LAKESIFT_CHECK(rows == 2); },
              Fails(ErrorKind::kInternal, "bug in lakesift: errors_test.cc"));
}

}  // namespace
}  // namespace lakesift
