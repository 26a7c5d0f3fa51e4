#include "base/buffer.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

namespace lakesift {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr std::size_t kHugePage = std::size_t{2} << 20;

}  // namespace

void* AllocateAligned(std::size_t bytes) {
  if (bytes > SIZE_MAX / 2) throw std::bad_alloc();
  void* memory = ::operator new(bytes + kBufferPadding, kCacheLine);
  if (bytes >= 2 * kHugePage) {
    // Huge pages take far fewer faults to fill and TLB entries to scan.
    const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % kHugePage;
    madvise(static_cast<char*>(memory) + skip, (bytes - skip) / kHugePage * kHugePage,
            MADV_HUGEPAGE);
  }
  return memory;
}

void FreeAligned(void* memory, std::size_t /*bytes*/) { ::operator delete(memory, kCacheLine); }

}  // namespace lakesift
