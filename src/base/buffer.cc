#include "base/buffer.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

namespace lakesift {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

}  // namespace

void* AllocateAligned(std::size_t bytes) {
  if (bytes > SIZE_MAX / 2) throw std::bad_alloc();
  // glibc cannot give a freed aligned block to an equal request, so under a full cache its heap
  // would keep growing. So align by hand, and store the offset in the preceding byte.
  auto* const block =
      static_cast<std::uint8_t*>(::operator new(kCacheLine + bytes + kBufferPadding));
  const std::size_t shift = kCacheLine - reinterpret_cast<std::uintptr_t>(block) % kCacheLine;
  block[shift - 1] = static_cast<std::uint8_t>(shift);
  void* memory = block + shift;
  if (bytes >= 2 * kHugePage) {
    // Huge pages take far fewer faults to fill and TLB entries to scan.
    const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % kHugePage;
    madvise(static_cast<char*>(memory) + skip, (bytes - skip) / kHugePage * kHugePage,
            MADV_HUGEPAGE);
  }
  return memory;
}

void FreeAligned(void* memory) {
  auto* const aligned = static_cast<std::uint8_t*>(memory);
  ::operator delete(aligned - aligned[-1]);
}

}  // namespace lakesift
