#include "scalar_index/test_files.h"

#include <arrow/util/compression.h>

#include <algorithm>
#include <set>

#include "base/byte_writer.h"

namespace lakesift {
namespace {

std::string Sized(const std::string& bytes) {
  std::string out;
  AppendVarint(out, bytes.size());
  return out + bytes;
}

// One array container, so the rows must be at most 4,096, and below 65,536.
std::string Roaring64(Rows rows) {
  std::ranges::sort(rows);
  std::string out;
  AppendLe<std::uint64_t>(out, rows.empty() ? 0 : 1);
  if (rows.empty()) return out;
  for (const std::uint32_t word : {0U, 12346U, 1U}) AppendLe(out, word);
  AppendLe<std::uint16_t>(out, 0);
  AppendLe(out, static_cast<std::uint16_t>(rows.size() - 1));
  AppendLe<std::uint32_t>(out, 16);
  for (const std::uint32_t row : rows) AppendLe(out, static_cast<std::uint16_t>(row));
  return out;
}

std::string Compressed(const std::string& content, std::uint8_t codec) {
  const auto compressor =
      *arrow::util::Codec::Create(codec == 1 ? arrow::Compression::ZSTD : arrow::Compression::LZ4);
  std::vector<std::uint8_t> stream(2 * content.size() + 1024);
  stream.resize(*compressor->Compress(std::ssize(content), AsBytes(content).data(),
                                      std::ssize(stream), stream.data()));
  std::string out;
  AppendVarint(out, content.size());
  if (codec == 2) {
    AppendLe(out, static_cast<std::int32_t>(stream.size()));
    AppendLe(out, static_cast<std::int32_t>(content.size()));
  }
  return out.append(AsText(stream));
}

struct Place {
  std::int64_t offset = 0;
  std::int32_t size = 0;

  std::string Varints() const {
    std::string out;
    AppendVarint(out, offset);
    AppendVarint(out, size);
    return out;
  }
};

Place Put(std::string& file, const std::string& bytes) {
  const Place place{std::ssize(file), static_cast<std::int32_t>(bytes.size())};
  file += bytes;
  return place;
}

Place PutBlock(std::string& file, const std::string& content, std::uint8_t codec) {
  const Place place = Put(file, codec == 1 || codec == 2 ? Compressed(content, codec) : content);
  AppendLe(file, codec);
  AppendLe(file, Crc32(AsBytes(file).subspan(place.offset)));
  return place;
}

std::string BTreeBlock(const std::vector<std::string>& entries) {
  std::string block;
  std::string offsets;
  for (const std::string& entry : entries) {
    AppendLe(offsets, static_cast<std::int32_t>(block.size()));
    block += entry;
  }
  if (!entries.empty() && std::ranges::all_of(entries, [&](const std::string& entry) {
        return entry.size() == entries.front().size();
      })) {
    AppendLe(block, static_cast<std::int32_t>(entries.front().size()));
    return block + '\0';
  }
  AppendLe(offsets, static_cast<std::int32_t>(entries.size()));
  return block + offsets + '\1';
}

std::string RowList(const Rows& rows, std::uint32_t version) {
  std::string out;
  if (version != 2) {
    AppendVarint(out, rows.size());
    for (auto row = rows.rbegin(); row != rows.rend(); ++row) AppendVarint(out, *row);
    return out;
  }
  if (rows.size() > 8) return '\2' + Roaring64(rows);
  out += rows.size() == 1 ? '\0' : '\1';
  if (rows.size() > 1) AppendVarint(out, rows.size());
  std::uint32_t previous = 0;
  for (const std::uint32_t row : rows) AppendVarint(out, row - std::exchange(previous, row));
  return out;
}

std::string Counted(const std::vector<std::string>& entries) {
  std::string block;
  AppendVarint(block, entries.size());
  for (const std::string& entry : entries) block += entry;
  return block;
}

}  // namespace

std::string BTreeBytes(const FileSpec& spec) {
  std::string file;
  std::vector<std::string> index;
  std::vector<std::string> data;
  for (const auto& entry : spec.keys) {
    data.push_back(Sized(entry.first) + Sized(RowList(entry.second, spec.version)));
    if (data.size() < spec.keys_per_block && &entry != &spec.keys.back()) continue;
    const Place block = PutBlock(file, BTreeBlock(std::exchange(data, {})), spec.codec);
    index.push_back(Sized(entry.first) + Sized(block.Varints()));
  }
  Place nulls;
  if (!spec.nulls.empty()) {
    nulls = Put(file, Roaring64(spec.nulls));
    AppendLe(file, Crc32(AsBytes(Roaring64(spec.nulls))));
  }
  const Place index_block = PutBlock(file, BTreeBlock(index), 0);
  file.append(20, '\0');
  for (const Place place : {index_block, nulls}) {
    AppendLe(file, place.offset);
    AppendLe(file, place.size);
  }
  AppendLe(file, spec.version);
  return file + "ITBP";
}

std::string BitmapBytes(FileSpec spec) {
  if (spec.byte_order) std::ranges::sort(spec.keys);
  std::string file;
  std::set<std::uint32_t> non_nulls;
  std::vector<std::string> index;
  std::vector<std::string> dictionary;
  std::string first_key;
  for (const auto& entry : spec.keys) {
    if (dictionary.empty()) first_key = entry.first;
    non_nulls.insert(entry.second.begin(), entry.second.end());
    dictionary.push_back(Sized(entry.first) + Put(file, Roaring64(entry.second)).Varints());
    if (dictionary.size() < spec.keys_per_block && &entry != &spec.keys.back()) continue;
    const Place block = PutBlock(file, Counted(std::exchange(dictionary, {})), spec.codec);
    index.push_back(Sized(first_key) + block.Varints());
  }
  for (const Place place : {Put(file, Roaring64(spec.nulls)),
                            Put(file, Roaring64({non_nulls.begin(), non_nulls.end()})),
                            PutBlock(file, Counted(index), 0)}) {
    AppendBe(file, place.offset);
    AppendBe(file, place.size);
  }
  AppendBe(file, static_cast<std::int32_t>(spec.keys.size()));
  AppendBe(file, spec.version);
  return file + "BGIX";
}

std::string MetaBytes(const FileSpec& spec) {
  std::string meta;
  const bool keyless = spec.keys.empty();
  for (const std::string& key :
       {keyless ? "" : spec.keys.front().first, keyless ? "" : spec.keys.back().first}) {
    AppendLe(meta, static_cast<std::int32_t>(key.size()));
    meta += key;
  }
  return meta + (spec.nulls.empty() ? '\0' : '\1') + '\1' + (keyless ? '\3' : '\0');
}

std::string IntKey(std::int32_t value) {
  std::string key;
  AppendLe(key, value);
  return key;
}

std::string DoubleKey(double value) {
  std::string key;
  AppendLe(key, value);
  return key;
}

ScalarIndexFile TestIndexes::Add(ScalarIndexKind kind, const std::string& bytes,
                                 const std::string& meta, std::int64_t row_count) {
  return ScalarIndexFile::Describe(folder_.Write(fmt::format("{}-test.index", files_++), bytes),
                                   kind, type_, {kFirstRow, kFirstRow + size_}, row_count, meta);
}

ScalarIndexFile TestIndexes::Add(ScalarIndexKind kind, const FileSpec& spec) {
  std::set<std::uint32_t> rows(spec.nulls.begin(), spec.nulls.end());
  for (const auto& entry : spec.keys) rows.insert(entry.second.begin(), entry.second.end());
  return Add(kind, kind == ScalarIndexKind::kBTree ? BTreeBytes(spec) : BitmapBytes(spec),
             MetaBytes(spec), std::ssize(rows));
}

ColumnTest TestIndexes::Test(const std::string& sql_on_x) const {
  const Predicate predicate = ParsePredicate(sql_on_x, {}, {.fields = {{0, "x", type_}}});
  if (!predicate.test) throw std::logic_error("not one test: " + sql_on_x);
  return *predicate.test;
}

Rows TestIndexes::Lookup(const ScalarShard& shard, const std::string& sql_on_x) {
  const std::optional<RowSet> found = shard.Lookup(Test(sql_on_x), context);
  if (!found) throw Unsupported("set aside");
  Rows rows;
  for (const RowId id : found->Ids(found->Bounds())) {
    rows.push_back(static_cast<std::uint32_t>(id - kFirstRow));
  }
  return rows;
}

}  // namespace lakesift
