#include "support/simd_targets.h"

#include <gtest/gtest.h>

#include "base/simd_targets.h"
// This must follow the choice of targets.
#include <hwy/targets.h>

namespace lakesift {

void ForEachSimdTarget(const std::function<void()>& body) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_NO_THROW(body());
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace lakesift
