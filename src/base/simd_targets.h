// Include before Highway. Each target costs a compilation of every kernel, so those that add
// little over the one below them are left out; their CPUs use that one.
#pragma once

#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)
