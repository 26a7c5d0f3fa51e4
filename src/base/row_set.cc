#include "base/row_set.h"

#include <roaring/roaring.hh>

#include <array>

#include "base/bits.h"
#include "base/byte_writer.h"
#include "base/roaring_bits.h"

namespace lakesift {

using roaring::Roaring;

struct RowSet::Bucket {
  std::int64_t base = 0;  // The first row id that it could hold.
  Roaring rows;

  RowRange span() const { return {{base}, {base + (std::int64_t{1} << 32)}}; }
};

namespace {

constexpr std::int64_t kBucketRows = std::int64_t{1} << 32;
// Values read from an iterator at a time: enough to amortise the call, and few enough for the
// stack.
constexpr std::size_t kIteratorBatch = 256;
// Adding this many rows one by one takes about as long as filling a container's 8 KB bitset.
constexpr std::int64_t kMaxBitsAddedSingly = 256;

// Calls visit(base, part) for each bucket's part of the range.
template <typename Visit>
void ForEachBucketPart(RowRange range, const Visit& visit) {
  if (range.empty()) return;
  for (std::int64_t base = range.begin.value & -kBucketRows; base < range.end.value;
       base += kBucketRows) {
    visit(base, range.Intersect({{base}, {base + kBucketRows}}));
  }
}

template <typename Buckets>
auto& BucketAt(Buckets& buckets, std::int64_t base) {
  auto found = std::ranges::lower_bound(buckets, base, {}, &Buckets::value_type::base);
  if (found == buckets.end() || found->base != base) found = buckets.insert(found, {base, {}});
  return *found;
}

template <typename Buckets>
const Roaring* FindRows(const Buckets& buckets, std::int64_t base) {
  const auto found = std::ranges::lower_bound(buckets, base, {}, &Buckets::value_type::base);
  return found != buckets.end() && found->base == base ? &found->rows : nullptr;
}

template <typename Buckets>
void DropEmpty(Buckets& buckets) {
  std::erase_if(buckets, [](const auto& bucket) { return bucket.rows.isEmpty(); });
}

void Unite(Roaring& rows, Roaring more) {
  if (rows.isEmpty()) {
    rows = std::move(more);
  } else {
    rows |= more;
  }
}

Roaring ReadPortable(ByteReader& in) {
  const std::string_view bytes = AsText(in.rest());
  const std::size_t size =
      roaring::api::roaring_bitmap_portable_deserialize_size(bytes.data(), bytes.size());
  auto* parsed = size == 0
                     ? nullptr
                     : roaring::api::roaring_bitmap_portable_deserialize_safe(bytes.data(), size);
  if (parsed == nullptr) throw in.Corrupt("a Roaring bitmap is malformed or cut short");
  Roaring rows(parsed);
  const char* reason = "";
  if (!roaring::api::roaring_bitmap_internal_validate(&rows.roaring, &reason)) {
    throw in.Corrupt("a Roaring bitmap is malformed: {}", reason);
  }
  in.ReadBytes(size, "a Roaring bitmap");
  return rows;
}

void AppendPortable(std::string& out, Roaring rows) {
  rows.runOptimize();
  const std::size_t start = out.size();
  out.resize(start + rows.getSizeInBytes());
  rows.write(out.data() + start);
}

}  // namespace

RowSet::RowSet() = default;
RowSet::RowSet(RowRange range) { Add(range); }
RowSet::RowSet(const RowSet& other) = default;
RowSet::RowSet(RowSet&& other) noexcept = default;
RowSet::~RowSet() = default;

RowSet& RowSet::operator=(RowSet other) noexcept {
  buckets_.swap(other.buckets_);
  return *this;
}

RowSet RowSet::Shifted(std::int64_t offset) const {
  if (offset == 0) return *this;
  RowSet shifted;
  for (const Bucket& bucket : buckets_) {
    const RowRange target{bucket.span().begin + offset, bucket.span().end + offset};
    ForEachBucketPart(target.Intersect({{0}, {kRowIdLimit}}), [&](std::int64_t base, RowRange) {
      Unite(BucketAt(shifted.buckets_, base).rows,
            OwnRoaring(roaring::api::roaring_bitmap_add_offset(&bucket.rows.roaring,
                                                               target.begin.value - base)));
    });
  }
  DropEmpty(shifted.buckets_);
  return shifted;
}

RowSet RowSet::PlacedIn(RowRange range, const ByteReader& in) && {
  DropEmpty(buckets_);
  if (Bounds().end.value > range.size()) {
    throw in.Corrupt("a Roaring bitmap holds row {} of only {} rows", Bounds().end.value - 1,
                     range.size());
  }
  return range.begin.value == 0 ? std::move(*this) : Shifted(range.begin.value);
}

RowSet RowSet::ReadRoaring32(ByteReader& in, RowRange range) {
  RowSet offsets;
  offsets.buckets_.push_back({0, ReadPortable(in)});
  return std::move(offsets).PlacedIn(range, in);
}

RowSet RowSet::ReadRoaring64(ByteReader& in, RowRange range) {
  RowSet offsets;
  for (auto left = in.ReadLe<std::uint64_t>("a Roaring bucket count"); left > 0; --left) {
    const std::int64_t high = in.ReadLe<std::uint32_t>("a Roaring bucket's key");
    if (high >= kRowIdLimit / kBucketRows ||
        (!offsets.buckets_.empty() && high * kBucketRows <= offsets.buckets_.back().base)) {
      throw in.Corrupt("Roaring bucket {} is out of order or range", high);
    }
    offsets.buckets_.push_back({high * kBucketRows, ReadPortable(in)});
  }
  return std::move(offsets).PlacedIn(range, in);
}

void RowSet::AppendRoaring32(std::string& out, RowId origin) const {
  LAKESIFT_CHECK(empty() || (Bounds().begin >= origin && Bounds().end - origin <= kBucketRows));
  AppendPortable(out, empty() ? Roaring() : std::move(Shifted(-origin.value).buckets_[0].rows));
}

void RowSet::AppendRoaring64(std::string& out, RowId origin) const {
  LAKESIFT_CHECK(empty() || Bounds().begin >= origin);
  RowSet offsets = Shifted(-origin.value);
  AppendLe<std::uint64_t>(out, offsets.buckets_.size());
  for (Bucket& bucket : offsets.buckets_) {
    AppendLe(out, static_cast<std::uint32_t>(bucket.base / kBucketRows));
    AppendPortable(out, std::move(bucket.rows));
  }
}

void RowSet::Add(RowRange range) {
  ForEachBucketPart(range, [&](std::int64_t base, RowRange part) {
    BucketAt(buckets_, base).rows.addRange(part.begin.value - base, part.end.value - base);
  });
}

void RowSet::Add(std::span<const RowId> ids) {
  for (std::size_t i = 0; i < ids.size();) {
    Bucket& bucket = BucketAt(buckets_, ids[i].value & -kBucketRows);
    roaring::BulkContext bulk;
    for (; i < ids.size() && bucket.span().Contains(ids[i]); ++i) {
      bucket.rows.addBulk(bulk, static_cast<std::uint32_t>(ids[i].value));
    }
  }
}

void RowSet::AddBits(RowRange range, std::span<const std::uint64_t> words) {
  LAKESIFT_CHECK(words.size() >= WordsFor(range.size()));
  if (range.size() <= kMaxBitsAddedSingly) {
    std::array<RowId, kMaxBitsAddedSingly + 1> ids;
    std::size_t count = 0;
    ForEachSetBit(words.first(WordsFor(range.size())), [&](std::size_t bit) {
      ids[count] = range.begin + static_cast<std::int64_t>(bit);
      if (ids[count] < range.end) ++count;
    });
    return Add(std::span(ids).first(count));
  }
  ForEachBucketPart(range, [&](std::int64_t base, RowRange part) {
    Roaring added = RoaringFromBits(words.data(), part.begin - range.begin, part.begin.value - base,
                                    part.end.value - base);
    if (!added.isEmpty()) Unite(BucketAt(buckets_, base).rows, std::move(added));
  });
}

RowSet& RowSet::operator|=(const RowSet& other) {
  if (&other == this) return *this;
  for (const Bucket& bucket : other.buckets_) BucketAt(buckets_, bucket.base).rows |= bucket.rows;
  return *this;
}

RowSet& RowSet::operator|=(RowSet&& other) {
  RowSet taken = std::move(other);
  for (Bucket& bucket : taken.buckets_)
    Unite(BucketAt(buckets_, bucket.base).rows, std::move(bucket.rows));
  return *this;
}

RowSet& RowSet::operator&=(const RowSet& other) {
  for (Bucket& bucket : buckets_) {
    if (const Roaring* rows = FindRows(other.buckets_, bucket.base)) {
      bucket.rows &= *rows;
    } else {
      bucket.rows = Roaring();
    }
  }
  DropEmpty(buckets_);
  return *this;
}

RowSet& RowSet::operator-=(const RowSet& other) {
  if (&other == this) buckets_.clear();
  for (Bucket& bucket : buckets_) {
    if (const Roaring* rows = FindRows(other.buckets_, bucket.base)) bucket.rows -= *rows;
  }
  DropEmpty(buckets_);
  return *this;
}

RowSet operator&(const RowSet& a, const RowSet& b) {
  RowSet both;
  for (const auto& bucket : a.buckets_) {
    if (const Roaring* rows = FindRows(b.buckets_, bucket.base)) {
      both.buckets_.push_back({bucket.base, bucket.rows & *rows});
    }
  }
  DropEmpty(both.buckets_);
  return both;
}

bool operator==(const RowSet& a, const RowSet& b) {
  return std::ranges::equal(a.buckets_, b.buckets_, [](const auto& x, const auto& y) {
    return x.base == y.base && x.rows == y.rows;
  });
}

bool RowSet::empty() const { return buckets_.empty(); }

std::int64_t RowSet::size() const {
  std::uint64_t count = 0;
  for (const Bucket& bucket : buckets_) count += bucket.rows.cardinality();
  return static_cast<std::int64_t>(count);
}

std::size_t RowSet::bytes() const {
  // An estimate of what a container takes in memory beyond its serialised size.
  constexpr std::size_t kContainerOverhead = 64;
  std::size_t total = 0;
  for (const Bucket& bucket : buckets_) {
    roaring::api::roaring_statistics_t statistics;
    roaring::api::roaring_bitmap_statistics(&bucket.rows.roaring, &statistics);
    total += sizeof(Bucket) + bucket.rows.getSizeInBytes() +
             kContainerOverhead * statistics.n_containers;
  }
  return total;
}

RowRange RowSet::Bounds() const {
  if (empty()) return {};
  return {{buckets_.front().base + buckets_.front().rows.minimum()},
          {buckets_.back().base + buckets_.back().rows.maximum() + 1}};
}

bool RowSet::Contains(RowId id) const {
  const Roaring* rows = FindRows(buckets_, id.value & -kBucketRows);
  return rows != nullptr && rows->contains(static_cast<std::uint32_t>(id.value));
}

bool RowSet::Intersects(RowRange range) const {
  return std::ranges::any_of(buckets_, [&](const Bucket& bucket) {
    const RowRange part = range.Intersect(bucket.span());
    return !part.empty() &&
           roaring::api::roaring_bitmap_intersect_with_range(
               &bucket.rows.roaring, part.begin.value - bucket.base, part.end.value - bucket.base);
  });
}

std::int64_t RowSet::CountIn(RowRange range) const {
  std::uint64_t count = 0;
  for (const Bucket& bucket : buckets_) {
    const RowRange part = range.Intersect(bucket.span());
    if (part.empty()) continue;
    count += roaring::api::roaring_bitmap_range_cardinality(
        &bucket.rows.roaring, part.begin.value - bucket.base, part.end.value - bucket.base);
  }
  return static_cast<std::int64_t>(count);
}

void RowSet::CopyBits(RowRange range, std::span<std::uint64_t> words) const {
  LAKESIFT_CHECK(words.size() >= WordsFor(range.size()));
  std::fill_n(words.begin(), WordsFor(range.size()), 0);
  for (const Bucket& bucket : buckets_) {
    const RowRange part = range.Intersect(bucket.span());
    if (part.empty()) continue;
    OrRoaringIntoBits(bucket.rows, part.begin.value - bucket.base, part.end.value - bucket.base,
                      words.data(), part.begin - range.begin);
  }
}

std::vector<RowId> RowSet::Ids(RowRange range) const {
  std::vector<RowId> ids;
  ids.reserve(CountIn(range));
  for (const Bucket& bucket : buckets_) {
    const RowRange part = range.Intersect(bucket.span());
    if (part.empty()) continue;
    roaring::api::roaring_uint32_iterator_t next;
    roaring::api::roaring_iterator_init(&bucket.rows.roaring, &next);
    roaring::api::roaring_uint32_iterator_move_equalorlarger(
        &next, static_cast<std::uint32_t>(part.begin.value));
    std::array<std::uint32_t, kIteratorBatch> batch;
    while (next.has_value && bucket.base + next.current_value < part.end.value) {
      const std::uint32_t read =
          roaring::api::roaring_uint32_iterator_read(&next, batch.data(), batch.size());
      for (std::uint32_t i = 0; i < read && bucket.base + batch[i] < part.end.value; ++i) {
        ids.push_back({bucket.base + batch[i]});
      }
    }
  }
  return ids;
}

std::vector<RowRange> RowSet::Ranges() const {
  std::vector<RowRange> ranges;
  for (const Bucket& bucket : buckets_) {
    roaring::api::roaring_uint32_iterator_t next;
    roaring::api::roaring_iterator_init(&bucket.rows.roaring, &next);
    std::array<roaring::api::roaring_uint32_range_closed_t, kIteratorBatch> batch;
    while (next.has_value) {
      const std::size_t read =
          roaring::api::roaring_uint32_iterator_read_ranges(&next, batch.data(), batch.size());
      for (const auto [min, max] : std::span(batch).first(read)) {
        const RowId begin{bucket.base + min};
        // A run may continue from the bucket before.
        if (ranges.empty() || ranges.back().end != begin) ranges.push_back({begin, begin});
        ranges.back().end = {bucket.base + max + 1};
      }
    }
  }
  return ranges;
}

}  // namespace lakesift
