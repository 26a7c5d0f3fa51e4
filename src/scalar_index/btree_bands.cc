#include "scalar_index/btree_bands.h"

#include <utility>

namespace lakesift {
namespace {

// More bands leave fewer rows at a range's ends to set one by one, but take more memory. With this
// many, the bitmaps together are as large as the decoded row ids.
constexpr std::uint32_t kBands = 32;

struct Band {
  std::vector<std::uint64_t> words;

  std::size_t bytes() const { return words.capacity() * sizeof(std::uint64_t); }
};

// Each of `holes` lies inside one of `spans`.
std::vector<KeySpan> Without(std::span<const KeySpan> spans, std::span<const KeySpan> holes) {
  std::vector<KeySpan> rest;
  auto hole = holes.begin();
  for (KeySpan span : spans) {
    for (; hole != holes.end() && hole->begin < span.end; ++hole) {
      if (span.begin < hole->begin) rest.push_back({span.begin, hole->begin});
      span.begin = hole->end;
    }
    if (span.begin < span.end) rest.push_back(span);
  }
  return rest;
}

}  // namespace

BTreeBands::BTreeBands(const ScalarIndexFile& index, std::span<const FileRegion> blocks,
                       RowCollector& collector)
    : index_(index),
      blocks_(blocks),
      collector_(collector),
      blocks_per_band_(static_cast<std::uint32_t>(blocks.size() / kBands + 1)) {}

// Goes by the band's stored bytes, so that a damaged row count cannot cause a huge allocation.
bool BTreeBands::IsWorthABitmap(KeySpan band) const {
  constexpr std::int64_t kMaxRowsPerStoredByte = 64;
  const std::int64_t stored = blocks_[band.end - 1].end() - blocks_[band.begin].offset;
  return stored * kMaxRowsPerStoredByte >= index_.rows.size();
}

void BTreeBands::CollectCached(std::span<const KeySpan> whole, std::vector<KeySpan>& wanted) {
  std::vector<KeySpan> collected;
  for (const KeySpan span : whole) {
    for (std::uint32_t number = (span.begin + blocks_per_band_ - 1) / blocks_per_band_;
         number < span.end / blocks_per_band_; ++number) {
      const KeySpan blocks{number * blocks_per_band_, (number + 1) * blocks_per_band_};
      if (!IsWorthABitmap(blocks)) continue;
      if (const auto band = Cache::Global().Find<Band>({index_.id, number})) {
        collector_.AddBits(band->words);
        collected.push_back(blocks);
      } else {
        new_bands_.try_emplace(number, index_.rows);
      }
    }
  }
  if (!collected.empty()) wanted = Without(wanted, collected);
}

RowCollector& BTreeBands::CollectorFor(std::uint32_t block) {
  const auto band = new_bands_.find(block / blocks_per_band_);
  return band == new_bands_.end() ? collector_ : band->second;
}

void BTreeBands::Finish() {
  for (auto& [number, rows] : new_bands_) {
    Band band{std::vector<std::uint64_t>(WordsFor(index_.rows.size()))};
    std::move(rows).Finish().CopyBits(index_.rows, band.words);
    collector_.AddBits(band.words);
    Cache::Global().Insert({index_.id, number}, std::move(band));
  }
}

}  // namespace lakesift
