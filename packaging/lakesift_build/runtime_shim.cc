// The part of the runtime shim that cannot be taken from libstdc++.a.
#include <iostream>

// GCC 13 moved the set-up of std::cout from each program into libstdc++, and has programs name
// this symbol to make sure of it. With an older libstdc++, the object below does the set-up.
extern "C" void _ZSt21ios_base_library_initv() {}
static const std::ios_base::Init kStreams;

// libgcc.a has this one, but hidden. Going through float keeps it from calling itself.
extern "C" double __extendhfdf2(_Float16 half) {
  const volatile float single = half;
  return single;
}
