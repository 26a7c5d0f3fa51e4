#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "scalar_index/file_formats.h"
#include "scalar_index/index_input.h"
#include "scalar_index/index_readers.h"
#include "scalar_index/stored_block.h"

namespace lakesift {
namespace {

// More bands leave fewer rows at a range's ends to set one by one, but take more memory. With this
// many, the bitmaps together are as large as the decoded row ids.
constexpr std::uint32_t kBands = 32;

// What starts a value in version 2.
enum class RowListTag : std::uint8_t { kSingle = 0, kDeltas = 1, kRoaring = 2 };

struct Directory {
  static constexpr bool kProtected = true;

  std::uint32_t version = 0;
  KeyList last_keys;
  std::vector<ByteRange> blocks;
  ByteRange null_rows;  // Empty when there are none.

  std::size_t bytes() const { return last_keys.bytes() + blocks.capacity() * sizeof(ByteRange); }
  std::uint32_t blocks_per_band() const { return last_keys.size() / kBands + 1; }
};

struct DataBlock {
  KeyList keys;
  Postings postings;

  std::size_t bytes() const { return keys.bytes() + postings.bytes(); }
};

// All the rows of a 32nd of the blocks, as one dense bitmap. A wide range of keys then unites a few
// cached bitmaps instead of setting a bit for each row.
struct Band {
  std::vector<std::uint64_t> words;

  std::size_t bytes() const { return words.capacity() * sizeof(std::uint64_t); }
};

// What the tail of a block's content says.
struct BlockShape {
  explicit BlockShape(const ByteReader& block) {
    constexpr std::uint64_t kTailSize = sizeof(std::uint32_t) + sizeof(BTreeBlockMode);
    size = block.remaining() - kTailSize;
    ByteReader tail = block.SliceAt(size, kTailSize, "block tail");
    number = tail.ReadLe<std::uint32_t>("block tail");
    const auto mode = tail.ReadLe<BTreeBlockMode>("block mode");
    if (mode > BTreeBlockMode::kOffsets) throw Unsupported("its blocks have an unknown layout");
    has_offsets = mode == BTreeBlockMode::kOffsets;
    if (has_offsets) size -= number * sizeof(std::uint32_t);
  }

  std::uint64_t size = 0;    // Of the entries.
  bool has_offsets = false;  // Whether those follow the entries.
  std::uint64_t number = 0;  // If so, of the entries. Else the size of each.
};

// Adds a stored block's keys to `keys`, and has `read_value` consume each one's value.
template <typename ReadValue>
void ReadEntries(const ByteReader& stored, KeyList& keys, const ReadValue& read_value) {
  Buffer<std::uint8_t> scratch;
  const ByteReader block = OpenStoredBlock(stored, scratch);
  const auto [size, has_offsets, number] = BlockShape(block);
  for (ByteReader in = block.SliceAt(0, size, "block entries"); !in.done();) {
    keys.Read(in);
    ByteReader value = in.ReadSlice(in.ReadVarint("value size"), "value");
    read_value(value);
    if (!value.done()) throw value.Corrupt("a value has {} bytes too many", value.remaining());
  }
  if (has_offsets ? number != keys.size() : number * keys.size() != size) {
    throw block.Corrupt("a block's tail does not match its {} entries", keys.size());
  }
  if (!keys.IsAscending()) throw block.Corrupt("a block's keys are out of order");
  keys.ShrinkToFit();
}

Directory ReadDirectory(IndexInput& input) {
  const ScalarIndexFile& index = input.index();
  ByteReader footer = input.ReadFooter(kBTreeFooterSize);
  footer.ReadBytes(kBTreeBloomHandleSize, "footer");
  const auto index_offset = footer.ReadLe<std::uint64_t>("footer");
  const auto index_size = footer.ReadLe<std::uint32_t>("footer");
  const auto nulls_offset = footer.ReadLe<std::uint64_t>("footer");
  const auto nulls_size = footer.ReadLe<std::uint32_t>("footer");
  Directory directory{footer.ReadLe<std::uint32_t>("version"), KeyList(index.codec)};
  if (footer.ReadLe<std::uint32_t>("magic") != kBTreeMagic) {
    throw footer.Corrupt("it is not a BTree index file");
  }
  if (directory.version != 1 && directory.version != 2) {
    throw Unsupported("it is of BTree version {}", directory.version);
  }
  const bool has_nulls = nulls_offset != 0 || nulls_size != 0;
  if (has_nulls)
    directory.null_rows = input.Region(nulls_offset, nulls_size, sizeof(std::uint32_t));
  if (has_nulls != index.summary.has_nulls) {
    throw footer.Corrupt("it and its manifest entry disagree on whether there are nulls");
  }

  const ByteRange index_block = input.Region(index_offset, index_size, kBlockTrailerSize);
  input.Read({&index_block, 1}, [&](std::size_t, ByteReader stored) {
    ReadEntries(stored, directory.last_keys, [&](ByteReader& handle) {
      const ByteRange block = input.ReadHandle(handle, kBlockTrailerSize);
      if (!directory.blocks.empty() && block.offset < directory.blocks.back().end()) {
        throw handle.Corrupt("its data blocks overlap");
      }
      directory.blocks.push_back(block);
    });
  });
  const KeyList& keys = directory.last_keys;
  if (keys.size() == 0
          ? index.row_count > 0 && !has_nulls
          : IsNull(index.summary.max) ||
                index.codec.CompareToValue(keys[keys.size() - 1], index.summary.max) != 0) {
    throw footer.Corrupt("it and its manifest entry disagree on the largest key");
  }
  return directory;
}

void ReadRowList(ByteReader& in, std::uint32_t version, Postings& postings) {
  if (version == 1) return postings.ReadVarints(in, in.ReadVarint("row count"), /*deltas=*/false);
  switch (in.ReadLe<RowListTag>("row list tag")) {
    case RowListTag::kSingle:
      return postings.ReadVarints(in, 1, /*deltas=*/false);
    case RowListTag::kDeltas:
      return postings.ReadVarints(in, in.ReadVarint("row count"), /*deltas=*/true);
    case RowListTag::kRoaring:
      return postings.ReadRoaring64(in);
  }
  throw in.Corrupt("a row list has an unknown tag");
}

DataBlock DecodeDataBlock(const ScalarIndexFile& index, const Directory& directory,
                          std::uint32_t number, const ByteReader& stored) {
  DataBlock block{KeyList(index.codec), Postings(index.rows)};
  ReadEntries(stored, block.keys,
              [&](ByteReader& value) { ReadRowList(value, directory.version, block.postings); });
  const KeyList& keys = block.keys;
  if (keys.size() == 0 || keys[keys.size() - 1] != directory.last_keys[number] ||
      (number > 0 && index.codec.Compare(directory.last_keys[number - 1], keys[0]) > 0)) {
    throw stored.Corrupt("a data block's keys are not those that the index block gives");
  }
  block.postings.ShrinkToFit();
  return block;
}

// A block's content, checked against its checksum but not decoded.
struct PlainBlock {
  Buffer<std::uint8_t> content;

  std::size_t bytes() const { return content.bytes(); }
};

PlainBlock KeepPlain(const ByteReader& stored) {
  Buffer<std::uint8_t> scratch;
  const ByteSpan content = OpenStoredBlock(stored, scratch).rest();
  PlainBlock block{Buffer<std::uint8_t>(content.size())};
  std::ranges::copy(content, block.content.begin());
  return block;
}

// Collects the rows of single keys, by bisection.
void CollectKeys(const ScalarIndexFile& index, const Directory& directory, std::uint32_t number,
                 const PlainBlock& plain, std::span<const ValueRange> keys,
                 RowCollector& collector) {
  const ByteReader block(plain.content, index.file.path());
  const BlockShape shape(block);
  const ByteReader entries = block.SliceAt(0, shape.size, "block entries");
  const std::uint64_t count =
      shape.has_offsets || shape.number == 0 ? shape.number : shape.size / shape.number;
  // Leaves `in` at the entry's value.
  const auto key_at = [&](std::uint64_t i, ByteReader& in) {
    constexpr std::uint64_t kOffsetSize = sizeof(std::uint32_t);
    const std::uint64_t offset =
        shape.has_offsets ? block.SliceAt(shape.size + i * kOffsetSize, kOffsetSize, "entry offset")
                                .ReadLe<std::uint32_t>("entry offset")
                          : i * shape.number;
    in = entries.SliceAt(offset, shape.size - offset, "block entry");
    const std::string_view key = AsText(in.ReadBytes(in.ReadVarint("key size"), "key"));
    if (!index.codec.IsValid(key)) throw in.Corrupt("a key does not fit the column's type");
    return key;
  };
  ByteReader in = entries;
  if (count == 0 || key_at(count - 1, in) != directory.last_keys[number])
    throw block.Corrupt("a data block's keys are not those that the index block gives");
  const auto is_below = [&](std::string_view key) {
    return [&, key](const ValueRange& range) {
      return index.codec.CompareToValue(key, range.low) > 0;
    };
  };
  Postings postings(index.rows);
  std::uint32_t found = 0;
  for (auto wanted = std::ranges::partition_point(keys, is_below(key_at(0, in)));
       wanted != keys.end(); ++wanted) {
    const auto compare = [&](std::uint64_t i) {
      return index.codec.CompareToValue(key_at(i, in), wanted->low);
    };
    std::uint64_t i =
        *std::ranges::partition_point(std::views::iota(std::uint64_t{0}, count),
                                      [&](std::uint64_t at) { return compare(at) < 0; });
    if (i == count) break;
    // Both zeros may be keys.
    for (; i < count && compare(i) == 0; ++i, ++found) {
      ByteReader value = in.ReadSlice(in.ReadVarint("value size"), "value");
      ReadRowList(value, directory.version, postings);
    }
  }
  postings.Collect({0, found}, collector);
}

// Whether the test is a list of keys that are mostly alone in their blocks, and have few rows each.
// Decoding those blocks would cost far more than finding the keys.
bool IsScatteredList(const ScalarIndexFile& index, const Directory& directory, const KeyTest& test,
                     std::span<const KeySpan> blocks) {
  constexpr std::size_t kFewestKeys = 16;
  constexpr std::size_t kMostKeysPerBlock = 16;
  constexpr std::int64_t kMostRowsPerBlock = 1 << 14;
  std::size_t block_count = 0;
  for (const KeySpan span : blocks) block_count += span.end - span.begin;
  const auto is_point = [](const ValueRange& range) {
    return !IsNull(range.low) && range.low == range.high;
  };
  const auto is_here = [&](const ValueRange& range) {
    return Compare(range.low, index.summary.min) >= 0 && Compare(range.low, index.summary.max) <= 0;
  };
  return test.pattern == nullptr && test.ranges.size() >= kFewestKeys &&
         index.row_count <= kMostRowsPerBlock * std::ssize(directory.blocks) &&
         std::ranges::all_of(test.ranges, is_point) &&
         std::cmp_less_equal(std::ranges::count_if(test.ranges, is_here),
                             kMostKeysPerBlock * block_count);
}

// Collects from those of `blocks` that are not decoded already, and returns the others.
std::vector<KeySpan> CollectUndecoded(IndexInput& input, const Directory& directory,
                                      const KeyTest& test, std::span<const KeySpan> blocks,
                                      RowCollector& collector) {
  const ScalarIndexFile& index = input.index();
  std::vector<KeySpan> decoded;
  std::vector<KeySpan> undecoded;
  for (const KeySpan span : blocks) {
    for (std::uint32_t number = span.begin; number < span.end; ++number) {
      const bool is_decoded = Cache::Global().Find<DataBlock>({index.id, number}) != nullptr;
      AppendSpan(is_decoded ? decoded : undecoded, {number, number + 1});
    }
  }
  input.ForEachPage<PlainBlock>(
      undecoded, directory.blocks,
      [](std::uint32_t, const ByteReader& stored) { return KeepPlain(stored); },
      [&](std::uint32_t number, const PlainBlock& block) {
        CollectKeys(index, directory, number, block, test.ranges, collector);
      });
  return decoded;
}

RowSet DecodeNullRows(const ScalarIndexFile& index, ByteReader stored) {
  ByteReader body = stored.ReadSlice(stored.remaining() - sizeof(std::uint32_t), "null rows");
  if (stored.ReadLe<std::uint32_t>("checksum") != Crc32(body.rest())) {
    throw body.Corrupt("the checksum of the null rows does not match");
  }
  return RowSet::ReadRoaring64(body, index.rows);
}

std::vector<KeySpan> BlocksFor(const KeyList& last_keys, const KeyTest& test) {
  if (test.pattern != nullptr) return {{0, last_keys.size()}};
  std::vector<KeySpan> blocks;
  const KeyCodec& codec = last_keys.codec();
  for (const ValueRange& range : test.ranges) {
    KeySpan span = last_keys.Find(range);
    if (span.begin == last_keys.size()) break;
    // The first block to end above the range may start inside it, unless the one before ends on
    // the bound. Even then a second zero may follow.
    const bool ends_on_bound = span.end > 0 && !IsNull(range.high) && !codec.is_floating() &&
                               codec.CompareToValue(last_keys[span.end - 1], range.high) == 0;
    if (span.end < last_keys.size() && !ends_on_bound) ++span.end;
    AppendSpan(blocks, span);
  }
  return blocks;
}

// The blocks that hold only keys which pass.
std::vector<KeySpan> WholeBlocksFor(const KeyList& last_keys, const KeyTest& test) {
  std::vector<KeySpan> blocks;
  for (const ValueRange& range : test.ranges) {
    if (!IsNull(range.low) && range.low == range.high) continue;
    KeySpan span = last_keys.Find(range);
    if (!IsNull(range.low)) ++span.begin;  // The first to end in the range may start below it.
    if (span.begin < span.end) blocks.push_back(span);
  }
  return blocks;
}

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

// Collects the cached bands whose keys all pass, and takes their blocks out of `wanted`. Returns an
// empty collector, by number, for each such band that is not cached yet.
std::map<std::uint32_t, RowCollector> CollectBands(const ScalarIndexFile& index,
                                                   const Directory& directory, const KeyTest& test,
                                                   std::vector<KeySpan>& wanted,
                                                   RowCollector& collector) {
  // Limits a bitmap by its band's stored bytes, in case the row count is damaged and huge.
  constexpr std::int64_t kMaxRowsPerStoredByte = 64;
  const std::uint32_t size = directory.blocks_per_band();
  std::map<std::uint32_t, RowCollector> new_bands;
  std::vector<KeySpan> collected;
  for (const KeySpan span : WholeBlocksFor(directory.last_keys, test)) {
    for (auto number = (span.begin + size - 1) / size; number < span.end / size; ++number) {
      const KeySpan blocks{number * size, (number + 1) * size};
      const std::int64_t stored =
          directory.blocks[blocks.end - 1].end() - directory.blocks[blocks.begin].offset;
      if (stored * kMaxRowsPerStoredByte < index.rows.size()) continue;
      if (const auto band = Cache::Global().Find<Band>({index.id, number})) {
        collector.AddBits(band->words);
        collected.push_back(blocks);
      } else {
        new_bands.try_emplace(number, index.rows);
      }
    }
  }
  if (!collected.empty()) wanted = Without(wanted, collected);
  return new_bands;
}

}  // namespace

void SearchBTree(const ScalarIndexFile& index, const KeyTest& test, RowCollector& collector,
                 Context& context) {
  IndexInput input(index, context);
  bool first_visit = false;
  const auto directory = Cache::Global().GetOrLoad<Directory>({index.id}, context, [&] {
    first_visit = true;
    return ReadDirectory(input);
  });
  if (test.nulls && index.summary.has_nulls) {
    const KeySpan only{0, 1};
    input.ForEachPage<RowSet>(
        {&only, 1}, {&directory->null_rows, 1},
        [&](std::uint32_t, ByteReader stored) { return DecodeNullRows(index, stored); },
        [&](std::uint32_t, const RowSet& nulls) { collector.Add(nulls); });
  }
  if (!index.summary.MayHaveKeys(test)) return;
  std::vector<KeySpan> blocks = BlocksFor(directory->last_keys, test);
  if (IsScatteredList(index, *directory, test, blocks))
    blocks = CollectUndecoded(input, *directory, test, blocks, collector);
  std::map<std::uint32_t, RowCollector> new_bands;
  if (!first_visit) new_bands = CollectBands(index, *directory, test, blocks, collector);
  std::vector<KeySpan> spans;
  input.ForEachPage<DataBlock>(
      blocks, directory->blocks,
      [&](std::uint32_t number, ByteReader stored) {
        return DecodeDataBlock(index, *directory, number, stored);
      },
      [&](std::uint32_t number, const DataBlock& block) {
        block.keys.Select(test, spans);
        const auto band = new_bands.find(number / directory->blocks_per_band());
        RowCollector& into = band == new_bands.end() ? collector : band->second;
        for (const KeySpan span : spans) block.postings.Collect(span, into);
      });
  for (auto& [number, rows] : new_bands) {
    Band band{std::vector<std::uint64_t>(WordsFor(index.rows.size()))};
    std::move(rows).Finish().CopyBits(index.rows, band.words);
    collector.AddBits(band.words);
    Cache::Global().Insert({index.id, number}, std::move(band));
  }
}

void ListBTree(const ScalarIndexFile& index, const KeyVisitor& visit, Context& context) {
  IndexInput input(index, context);
  const auto directory = Cache::Global().GetOrLoad<Directory>({index.id}, context,
                                                              [&] { return ReadDirectory(input); });
  const KeySpan all{0, directory->last_keys.size()};
  std::vector<RowId> rows;
  input.ForEachPage<DataBlock>(
      {&all, 1}, directory->blocks,
      [&](std::uint32_t number, ByteReader stored) {
        return DecodeDataBlock(index, *directory, number, stored);
      },
      [&](std::uint32_t, const DataBlock& block) {
        for (std::uint32_t key = 0; key < block.keys.size(); ++key) {
          block.postings.List(key, rows);
          visit(block.keys[key], rows);
        }
      });
}

bool IsBTreeCached(const ScalarIndexFile& index) {
  return Cache::Global().Find<Directory>({index.id}) != nullptr;
}

}  // namespace lakesift
