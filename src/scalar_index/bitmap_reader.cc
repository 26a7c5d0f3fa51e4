#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "scalar_index/file_formats.h"
#include "scalar_index/index_input.h"
#include "scalar_index/index_readers.h"
#include "scalar_index/stored_block.h"

namespace lakesift {
namespace {

// Small row sets that are neighbours in the file are decoded and cached together, up to this size.
// Larger pages take fewer cache entries, but decode more unwanted keys.
constexpr std::int64_t kPageSize = 16 << 10;
// Row sets have no checksum. Within these limits, all are checked against each other on opening.
constexpr std::int64_t kMaxCrossCheckedBytes = 2 << 20;
constexpr std::size_t kMaxCrossCheckedKeys = 4096;

struct Dictionary {
  static constexpr bool kProtected = true;

  KeyList keys;                           // Ascending.
  std::vector<ByteRange> row_sets;        // In the file's order.
  std::vector<std::uint32_t> set_of_key;  // Empty when the two orders are the same.
  std::vector<ByteRange> pages;
  std::vector<std::uint32_t> page_starts;  // Each page's first row set, and then their count.
  RowSet null_rows;
  RowSet non_null_rows;

  std::size_t bytes() const {
    return keys.bytes() + (row_sets.capacity() + pages.capacity()) * sizeof(ByteRange) +
           (set_of_key.capacity() + page_starts.capacity()) * sizeof(std::uint32_t) +
           null_rows.bytes() + non_null_rows.bytes();
  }

  std::uint32_t PageOf(std::uint32_t set) const {
    return static_cast<std::uint32_t>(std::ranges::upper_bound(page_starts, set) -
                                      page_starts.begin() - 1);
  }
};

void ExpectEnd(const ByteReader& in, std::string_view what) {
  if (!in.done()) throw in.Corrupt("{} has {} bytes too many", what, in.remaining());
}

// Appends the keys of an index or dictionary block, and the regions that they point to. These must
// ascend, so that no byte is decoded twice.
void ReadEntries(const IndexInput& input, ByteReader in, std::int64_t trailer, KeyList& keys,
                 std::vector<ByteRange>& regions) {
  for (std::uint64_t count = in.ReadVarint("entry count"); count > 0; --count) {
    keys.Read(in);
    const ByteRange region = input.ReadHandle(in, trailer);
    if (!regions.empty() && region.offset < regions.back().end()) {
      throw in.Corrupt("its blocks overlap");
    }
    regions.push_back(region);
  }
  ExpectEnd(in, "a dictionary block");
}

// Nothing tells whether the writer sorted keys by value or by bytes, so all blocks are read.
void ReadAllEntries(IndexInput& input, std::span<const ByteRange> blocks, Dictionary& dictionary) {
  std::vector<std::string> contents(blocks.size());
  input.Read(blocks, [&](std::size_t i, ByteReader stored) {
    Buffer<std::uint8_t> scratch;
    contents[i] = AsText(OpenStoredBlock(stored, scratch).rest());
  });
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const ByteReader in(AsBytes(contents[i]), input.index().file.path(), blocks[i].offset);
    ReadEntries(input, in, 0, dictionary.keys, dictionary.row_sets);
  }
}

void SortKeys(Dictionary& dictionary) {
  const KeyList& keys = dictionary.keys;
  if (keys.IsAscending()) return;
  dictionary.set_of_key.resize(keys.size());
  std::iota(dictionary.set_of_key.begin(), dictionary.set_of_key.end(), 0);
  std::ranges::sort(dictionary.set_of_key, [&](std::uint32_t a, std::uint32_t b) {
    return keys.codec().Compare(keys[a], keys[b]) < 0;
  });
  KeyList sorted(keys.codec());
  for (const std::uint32_t set : dictionary.set_of_key) sorted.Append(keys[set]);
  dictionary.keys = std::move(sorted);
}

void CutPages(Dictionary& dictionary) {
  std::vector<ByteRange>& pages = dictionary.pages;
  for (std::uint32_t set = 0; set < dictionary.row_sets.size(); ++set) {
    const ByteRange region = dictionary.row_sets[set];
    if (!pages.empty() && region.end() - pages.back().offset <= kPageSize) {
      pages.back().size = region.end() - pages.back().offset;
    } else {
      pages.push_back(region);
      dictionary.page_starts.push_back(set);
    }
  }
  dictionary.page_starts.push_back(dictionary.keys.size());
}

Postings DecodePage(const ScalarIndexFile& index, const Dictionary& dictionary, std::uint32_t page,
                    const ByteReader& bytes) {
  Postings postings(index.rows);
  for (auto set = dictionary.page_starts[page]; set < dictionary.page_starts[page + 1]; ++set) {
    const ByteRange region = dictionary.row_sets[set];
    ByteReader in =
        bytes.SliceAt(region.offset - dictionary.pages[page].offset, region.size, "row set");
    postings.ReadRoaring64(in);
    ExpectEnd(in, "a row set");
  }
  if (index.kind == ScalarIndexKind::kBitmap && !postings.IsSubsetOf(dictionary.non_null_rows)) {
    throw bytes.Corrupt("a key has a row that is not among the non-null rows");
  }
  postings.ShrinkToFit();
  return postings;
}

// `sets` are ascending positions in `dictionary.row_sets`.
void CollectRowSets(IndexInput& input, const Dictionary& dictionary, std::span<const KeySpan> sets,
                    RowCollector& collector) {
  std::vector<KeySpan> pages;
  for (const KeySpan span : sets) {
    AppendSpan(pages, {dictionary.PageOf(span.begin), dictionary.PageOf(span.end - 1) + 1});
  }
  input.ForEachPage<Postings>(
      pages, dictionary.pages,
      [&](std::uint32_t page, ByteReader bytes) {
        return DecodePage(input.index(), dictionary, page, bytes);
      },
      [&](std::uint32_t page, const Postings& postings) {
        const std::uint32_t first = dictionary.page_starts[page];
        const std::uint32_t end = dictionary.page_starts[page + 1];
        auto span = std::ranges::upper_bound(sets, first, {}, &KeySpan::end);
        for (; span != sets.end() && span->begin < end; ++span) {
          postings.Collect({std::max(span->begin, first) - first, std::min(span->end, end) - first},
                           collector);
        }
      });
}

void CrossCheck(IndexInput& input, const Dictionary& dictionary) {
  const ScalarIndexFile& index = input.index();
  if (dictionary.null_rows.size() + dictionary.non_null_rows.size() != index.row_count ||
      dictionary.null_rows.empty() == index.summary.has_nulls ||
      !(dictionary.null_rows & dictionary.non_null_rows).empty()) {
    throw Corrupt("{}: its null and non-null rows are not the {} rows of its manifest entry",
                  index.file.path(), index.row_count);
  }
  if (dictionary.row_sets.empty() || dictionary.row_sets.size() > kMaxCrossCheckedKeys ||
      dictionary.row_sets.back().end() > kMaxCrossCheckedBytes) {
    return;
  }
  RowCollector collector(index.rows);
  const KeySpan all{0, dictionary.keys.size()};
  CollectRowSets(input, dictionary, {&all, 1}, collector);
  if (std::move(collector).Finish() != dictionary.non_null_rows) {
    throw Corrupt("{}: the rows of its keys are not its non-null rows", index.file.path());
  }
}

Dictionary ReadDictionary(IndexInput& input) {
  const ScalarIndexFile& index = input.index();
  ByteReader footer = input.ReadFooter(kBitmapFooterSize);
  ByteReader handles = footer.ReadSlice(kBitmapFooterSize - 3 * sizeof(std::uint32_t), "footer");
  const auto key_count = footer.ReadBe<std::uint32_t>("key count");
  const auto version = footer.ReadBe<std::uint32_t>("version");
  if (footer.ReadBe<std::uint32_t>("magic") != kBitmapMagic) {
    throw footer.Corrupt("it is not a bitmap index file");
  }
  if (version != kBitmapVersion) throw Unsupported("it is of bitmap version {}", version);
  const auto read_handle = [&](std::int64_t trailer) {
    const auto offset = handles.ReadBe<std::uint64_t>("footer");
    return input.Region(offset, handles.ReadBe<std::uint32_t>("footer"), trailer);
  };
  const std::array sections{read_handle(0), read_handle(0), read_handle(kBlockTrailerSize)};

  Dictionary dictionary{KeyList(index.codec)};
  std::vector<ByteRange> blocks;
  input.Read(sections, [&](std::size_t section, ByteReader in) {
    if (section == 2) {
      Buffer<std::uint8_t> scratch;
      KeyList first_keys(index.codec);
      return ReadEntries(input, OpenStoredBlock(in, scratch), kBlockTrailerSize, first_keys,
                         blocks);
    }
    (section == 0 ? dictionary.null_rows : dictionary.non_null_rows) =
        RowSet::ReadRoaring64(in, index.rows);
    ExpectEnd(in, "a row set");
  });
  ReadAllEntries(input, blocks, dictionary);
  if (dictionary.keys.size() != key_count) {
    throw footer.Corrupt("it counts {} keys but has {}", key_count, dictionary.keys.size());
  }
  SortKeys(dictionary);
  CutPages(dictionary);
  if (index.kind == ScalarIndexKind::kBitmap) CrossCheck(input, dictionary);
  return dictionary;
}

// Turns positions of keys into positions of row sets.
void ToFileOrder(const Dictionary& dictionary, std::vector<KeySpan>& spans) {
  if (dictionary.set_of_key.empty()) return;
  std::vector<std::uint32_t> sets;
  for (const KeySpan span : spans) {
    sets.insert(sets.end(), dictionary.set_of_key.begin() + span.begin,
                dictionary.set_of_key.begin() + span.end);
  }
  std::ranges::sort(sets);
  spans.clear();
  for (const std::uint32_t set : sets) AppendSpan(spans, {set, set + 1});
}

}  // namespace

void SearchBitmap(const ScalarIndexFile& index, const KeyTest& test, RowCollector& collector,
                  Context& context) {
  IndexInput input(index, context);
  const auto dictionary = Cache::Global().GetOrLoad<Dictionary>(
      {index.id}, context, [&] { return ReadDictionary(input); });
  if (test.nulls) collector.Add(dictionary->null_rows);
  std::vector<KeySpan> spans;
  dictionary->keys.Select(test, spans);
  ToFileOrder(*dictionary, spans);
  CollectRowSets(input, *dictionary, spans, collector);
}

void ListBitmap(const ScalarIndexFile& index, const KeyVisitor& visit, Context& context) {
  IndexInput input(index, context);
  const auto dictionary = Cache::Global().GetOrLoad<Dictionary>(
      {index.id}, context, [&] { return ReadDictionary(input); });
  // Held here, since the keys' order need not be that of the pages.
  std::vector<Postings> pages(dictionary->pages.size(), Postings(index.rows));
  const KeySpan all{0, static_cast<std::uint32_t>(pages.size())};
  input.ForEachPage<Postings>(
      {&all, 1}, dictionary->pages,
      [&](std::uint32_t page, ByteReader bytes) {
        return DecodePage(index, *dictionary, page, bytes);
      },
      [&](std::uint32_t page, const Postings& postings) { pages[page] = postings; });
  std::vector<RowId> rows;
  for (std::uint32_t key = 0; key < dictionary->keys.size(); ++key) {
    const std::uint32_t set = dictionary->set_of_key.empty() ? key : dictionary->set_of_key[key];
    const std::uint32_t page = dictionary->PageOf(set);
    pages[page].List(set - dictionary->page_starts[page], rows);
    visit(dictionary->keys[key], rows);
  }
}

bool IsBitmapCached(const ScalarIndexFile& index) {
  return Cache::Global().Find<Dictionary>({index.id}) != nullptr;
}

}  // namespace lakesift
