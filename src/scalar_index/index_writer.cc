#include "scalar_index/index_writer.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/byte_writer.h"
#include "base/errors.h"
#include "scalar_index/file_formats.h"
#include "scalar_index/key_summary.h"
#include "scalar_index/postings.h"

namespace lakesift {
namespace {

struct Handle {
  std::int64_t offset = 0;
  std::int32_t size = 0;
};

void AppendHandle(std::string& out, Handle handle) {
  AppendVarint(out, handle.offset);
  AppendVarint(out, handle.size);
}

void AppendSized(std::string& out, std::string_view bytes) {
  AppendVarint(out, bytes.size());
  out += bytes;
}

std::string EncodeRowSet(std::span<const LocalId> ids) {
  const std::int64_t end = ids.empty() ? 0 : static_cast<std::int64_t>(std::ranges::max(ids)) + 1;
  RowCollector collector({RowId{0}, RowId{end}});
  collector.Add(ids);
  std::string bytes;
  std::move(collector).Finish().AppendRoaring64(bytes, RowId{0});
  return bytes;
}

// What both kinds share. It gathers small writes into large ones, and tells where each lands.
class BlockWriter : public ScalarIndexWriter {
 public:
  BlockWriter(std::int64_t block_size, BlockCompression compression, OutputStream& out)
      : block_size_(block_size), compression_(compression), out_(out) {}

 protected:
  // The handle leaves out the last `trailer` bytes.
  Handle Write(std::string_view bytes, std::int64_t trailer = 0) {
    if (bytes.size() > std::numeric_limits<std::int32_t>::max()) {
      throw InvalidArgument("an index block would exceed the format's limit of 2 GiB");
    }
    const Handle handle{position_, static_cast<std::int32_t>(std::ssize(bytes) - trailer)};
    position_ += std::ssize(bytes);
    pending_ += bytes;
    if (pending_.size() >= kWriteSize) {
      out_.Write(pending_);
      pending_.clear();
    }
    return handle;
  }

  Handle WriteBlock(std::string_view content) {
    return Write(EncodeStoredBlock(content, compression_), kBlockTrailerSize);
  }

  // Completes the file and returns its _INDEX_META.
  std::string WriteFooter(std::string_view footer, bool has_nulls) {
    out_.Write(pending_.append(footer));
    return bounds_.EncodeMeta(has_nulls);
  }

  std::int64_t block_size_;
  KeyBounds bounds_;

 private:
  static constexpr std::size_t kWriteSize = 1 << 20;

  BlockCompression compression_;
  OutputStream& out_;
  std::string pending_;
  std::int64_t position_ = 0;
};

class BTreeBlock {
 public:
  bool empty() const { return offsets_.empty(); }
  std::int64_t size() const {
    return std::ssize(content_) + (equal_sizes_ ? 0 : 4 * std::ssize(offsets_));
  }

  void Add(std::string_view key, std::string_view value) {
    const std::size_t start = content_.size();
    AppendSized(content_, key);
    AppendSized(content_, value);
    if (empty()) first_size_ = content_.size();
    equal_sizes_ = equal_sizes_ && content_.size() - start == first_size_;
    offsets_.push_back(static_cast<std::uint32_t>(start));
  }

  std::string Finish() && {
    if (equal_sizes_ && !empty()) {
      AppendLe(content_, static_cast<std::uint32_t>(first_size_));
      AppendLe(content_, BTreeBlockMode::kEqualSizes);
    } else {
      for (const std::uint32_t offset : offsets_) AppendLe(content_, offset);
      AppendLe(content_, static_cast<std::uint32_t>(offsets_.size()));
      AppendLe(content_, BTreeBlockMode::kOffsets);
    }
    return std::move(content_);
  }

 private:
  std::string content_;
  std::vector<std::uint32_t> offsets_;
  std::size_t first_size_ = 0;
  bool equal_sizes_ = true;
};

class BTreeWriter final : public BlockWriter {
 public:
  using BlockWriter::BlockWriter;

  void Add(std::string_view key, std::span<const LocalId> rows) override {
    value_.clear();
    AppendVarint(value_, rows.size());
    for (const LocalId row : rows) AppendVarint(value_, static_cast<std::uint32_t>(row));
    data_.Add(key, value_);
    bounds_.Add(key);
    if (data_.size() > block_size_) CloseBlock();
  }

  std::string Finish(std::span<const LocalId> null_rows) override {
    if (!data_.empty()) CloseBlock();
    Handle nulls;
    if (!null_rows.empty()) {
      std::string bytes = EncodeRowSet(null_rows);
      AppendLe(bytes, Crc32(AsBytes(bytes)));
      nulls = Write(bytes, sizeof(std::uint32_t));
    }
    std::string footer(kBTreeBloomHandleSize, '\0');
    for (const Handle handle : {WriteBlock(std::move(index_).Finish()), nulls}) {
      AppendLe(footer, handle.offset);
      AppendLe(footer, handle.size);
    }
    AppendLe(footer, kVersion);
    AppendLe(footer, kBTreeMagic);
    return WriteFooter(footer, !null_rows.empty());
  }

 private:
  // Released readers do not check the version, and would misread version 2.
  static constexpr std::uint32_t kVersion = 1;

  void CloseBlock() {
    value_.clear();
    AppendHandle(value_, WriteBlock(std::exchange(data_, {}).Finish()));
    index_.Add(bounds_.last_key, value_);
  }

  BTreeBlock data_;
  BTreeBlock index_;
  std::string value_;
};

struct DictionaryBlock {
  std::uint64_t count = 0;
  std::string first_key;
  std::string entries;

  void Add(std::string_view key, Handle handle) {
    if (count++ == 0) first_key = key;
    AppendSized(entries, key);
    AppendHandle(entries, handle);
  }

  std::string Encode() const {
    std::string content;
    AppendVarint(content, count);
    return content + entries;
  }
};

// The dictionary blocks come last, so that one read at the file's end finds them all.
class BitmapWriter final : public BlockWriter {
 public:
  BitmapWriter(bool is_multivalue, std::int64_t block_size, BlockCompression compression,
               OutputStream& out)
      : BlockWriter(block_size, compression, out), is_multivalue_(is_multivalue) {}

  void Add(std::string_view key, std::span<const LocalId> rows) override {
    if (blocks_.empty() || std::ssize(blocks_.back().entries) >= block_size_)
      blocks_.emplace_back();
    blocks_.back().Add(key, Write(EncodeRowSet(rows)));
    if (!is_multivalue_) non_null_rows_.insert(non_null_rows_.end(), rows.begin(), rows.end());
    bounds_.Add(key);
    ++key_count_;
  }

  std::string Finish(std::span<const LocalId> null_rows) override {
    const Handle nulls = Write(EncodeRowSet(null_rows));
    const Handle non_nulls = Write(EncodeRowSet(non_null_rows_));
    DictionaryBlock index;
    for (const DictionaryBlock& block : blocks_) {
      index.Add(block.first_key, WriteBlock(block.Encode()));
    }
    std::string footer;
    for (const Handle handle : {nulls, non_nulls, WriteBlock(index.Encode())}) {
      AppendBe(footer, handle.offset);
      AppendBe(footer, handle.size);
    }
    AppendBe(footer, key_count_);
    AppendBe(footer, kBitmapVersion);
    AppendBe(footer, kBitmapMagic);
    return WriteFooter(footer, !null_rows.empty());
  }

 private:
  bool is_multivalue_;  // The sets of null and non-null rows are then empty.
  std::vector<DictionaryBlock> blocks_;
  std::vector<LocalId> non_null_rows_;
  std::uint32_t key_count_ = 0;
};

}  // namespace

std::unique_ptr<ScalarIndexWriter> ScalarIndexWriter::Make(ScalarIndexKind kind,
                                                           std::int64_t block_size,
                                                           BlockCompression compression,
                                                           OutputStream& out) {
  if (kind == ScalarIndexKind::kBTree) {
    return std::make_unique<BTreeWriter>(block_size, compression, out);
  }
  return std::make_unique<BitmapWriter>(kind == ScalarIndexKind::kMultivalue, block_size,
                                        compression, out);
}

}  // namespace lakesift
