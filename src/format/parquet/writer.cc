#include "format/parquet/writer.h"

#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/compression.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/exception.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include <map>

#include "base/buffer.h"
#include "base/byte_reader.h"
#include "base/errors.h"
#include "base/text.h"
#include "format/parquet/page.h"
#include "format/parquet/seal.h"
#include "io/thread_pool.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

using arrow::Compression;

// Pages are buffered up to this, to save system calls.
constexpr std::size_t kWriteBytes = 1 << 20;
// Longer bounds are left out of the file's statistics.
constexpr std::size_t kMaxBoundBytes = 256;

// Adapts our stream to Arrow's. Its exceptions propagate through libparquet unchanged.
class Sink : public arrow::io::OutputStream {
 public:
  explicit Sink(std::unique_ptr<lakesift::OutputStream> output) : output_(std::move(output)) {}

  std::int64_t size() const { return size_; }
  arrow::Result<std::int64_t> Tell() const override { return size_; }
  bool closed() const override { return output_ == nullptr; }

  arrow::Status Write(const void* data, std::int64_t size) override {
    buffer_.append(static_cast<const char*>(data), size);
    size_ += size;
    return buffer_.size() < kWriteBytes ? arrow::Status::OK() : Flush();
  }

  arrow::Status Flush() override {
    output_->Write(buffer_);
    buffer_.clear();
    return arrow::Status::OK();
  }

  arrow::Status Close() override {
    ARROW_RETURN_NOT_OK(Flush());
    output_->Close();
    output_ = nullptr;
    return arrow::Status::OK();
  }

 private:
  std::unique_ptr<lakesift::OutputStream> output_;
  std::string buffer_;
  std::int64_t size_ = 0;
};

struct EncodedPage {
  BatchSlices rows;  // Until it is encoded.
  std::int64_t first_row = 0;
  std::int32_t level_count = 0;
  std::int64_t plain_bytes = 0;
  std::shared_ptr<arrow::Buffer> body;
  ValueSummary summary;
};

struct EncodedLeaf {
  LeafEncoder encoder;
  std::vector<EncodedPage> pages;
  ValueSummary summary;

  bool is_whole_column() const { return encoder.path->steps.size() == 1; }
};

parquet::EncodedStatistics EncodeStatistics(const ValueSummary& summary,
                                            const LeafEncoder& encoder) {
  parquet::EncodedStatistics statistics;
  statistics.set_null_count(summary.null_count);
  statistics.all_null_value = IsNull(summary.min);
  const parquet::SortOrder::type order = encoder.descriptor->sort_order();
  if (!summary.has_bounds() || order == parquet::SortOrder::UNKNOWN) return statistics;
  const std::string min = encoder.EncodeBound(summary.min);
  const std::string max = encoder.EncodeBound(summary.max);
  if (std::max(min.size(), max.size()) <= kMaxBoundBytes) {
    statistics.set_min(min).set_max(max);
    statistics.set_is_signed(order == parquet::SortOrder::SIGNED);
  }
  return statistics;
}

// Runs `call`, turning what libparquet throws into kIo.
template <typename Call>
void WhileWriting(const std::string& path, const Call& call) {
  try {
    call();
  } catch (const parquet::ParquetException& error) {
    throw IoError("cannot write {}: {}", path, error.what());
  }
}

}  // namespace

ParquetCodec ParquetCodec::Of(const Schema& schema) {
  static const std::map<std::string, Compression::type> kCodecs = {
      {"none", Compression::UNCOMPRESSED}, {"uncompressed", Compression::UNCOMPRESSED},
      {"snappy", Compression::SNAPPY},     {"gzip", Compression::GZIP},
      {"brotli", Compression::BROTLI},     {"lz4", Compression::LZ4},
      {"lz4_raw", Compression::LZ4},       {"zstd", Compression::ZSTD}};
  const std::string key =
      schema.Option("parquet.compression") ? "parquet.compression" : "file.compression";
  const std::string name = AsciiLower(schema.Option(key).value_or("zstd"));
  const auto found = kCodecs.find(name);
  if (found == kCodecs.end() || !arrow::util::Codec::IsAvailable(found->second)) {
    throw Unsupported(
        "option {} is \"{}\"; lakesift writes zstd, snappy, lz4, gzip, brotli or none", key, name);
  }
  if (found->second != Compression::ZSTD)
    return {found->second, arrow::util::kUseDefaultCompressionLevel};
  const std::int64_t level = schema.IntOption("file.compression.zstd-level", 1);
  return {Compression::ZSTD, static_cast<int>(std::clamp<std::int64_t>(level, -100'000, 22))};
}

class ParquetWriter::State {
 public:
  State(std::unique_ptr<OutputStream> output, std::string path, std::span<const Field> fields,
        std::vector<int> columns, ParquetCodec codec)
      : path_(std::move(path)),
        sink_(std::make_shared<Sink>(std::move(output))),
        schema_(fields),
        columns_(std::move(columns)),
        codec_(codec),
        summaries_(fields.size()) {
    descriptor_.Init(schema_.root);
    footer_ = parquet::FileMetaDataBuilder::Make(
        &descriptor_, parquet::WriterProperties::Builder().compression(codec.compression)->build());
    page_index_ = parquet::PageIndexBuilder::Make(&descriptor_);
    ThrowIfFailed(sink_->Write("PAR1", 4), ErrorKind::kIo, path_);
  }

  void AddRowGroup(std::span<const BatchSlice> rows, Context& context) {
    std::vector<EncodedLeaf> leaves(schema_.leaves.size());
    ParallelFor(leaves.size(), [&](std::size_t i) { leaves[i] = PlanLeaf(rows, i); });
    std::vector<std::pair<const EncodedLeaf*, EncodedPage*>> pages;
    for (EncodedLeaf& leaf : leaves) {
      for (EncodedPage& page : leaf.pages) pages.emplace_back(&leaf, &page);
    }
    ParallelFor(pages.size() + 1, [&](std::size_t i) {
      context.CheckCancelled();
      if (i == 0) return WritePending();
      Encode(*pages[i - 1].first, *pages[i - 1].second);
    });
    for (EncodedLeaf& leaf : leaves) {
      for (const EncodedPage& page : leaf.pages) {
        leaf.summary.Add(page.summary);
        pending_bytes_ += page.body->size();
      }
      summaries_[leaf.encoder.path->field].Add(leaf.summary);
    }
    pending_ = std::move(leaves);
    pending_rows_ = CountRows(rows);
    row_count_ += pending_rows_;
  }

  void Close(const std::map<std::string, std::string>& properties) {
    WritePending();
    page_index_->Finish();
#if __has_include(<parquet/index_location.h>)  // After Arrow 23.
    const auto written = page_index_->WriteTo(sink_.get());
    footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, written.column_index_locations);
    footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, written.offset_index_locations);
#else
    parquet::PageIndexLocation location;
    page_index_->WriteTo(sink_.get(), &location);
    footer_->SetPageIndexLocation(location);
#endif
    const auto metadata = properties.empty()
                              ? nullptr
                              : arrow::key_value_metadata({properties.begin(), properties.end()});
    const std::string footer = footer_->Finish(metadata)->SerializeToString();
    std::string tail = SealOf(AsBytes(footer)) + footer;
    AppendLe(tail, static_cast<std::uint32_t>(footer.size()));
    tail += "PAR1";
    ThrowIfFailed(sink_->Write(tail.data(), std::ssize(tail)), ErrorKind::kIo, path_);
    ThrowIfFailed(sink_->Close(), ErrorKind::kIo, path_);
  }

 private:
  friend ParquetWriter;

  // The leaves of one column share their pages' edges.
  EncodedLeaf PlanLeaf(std::span<const BatchSlice> rows, std::size_t index) const {
    const LeafPath& path = schema_.leaves[index];
    const int column = columns_[path.field];
    EncodedLeaf leaf{{&path, descriptor_.Column(static_cast<int>(index)), column}};
    if (leaf.is_whole_column() && path.type.kind == TypeKind::kString) {
      leaf.encoder.dictionary = StringDictionary::Of(rows, column);
    }
    std::int64_t first_row = 0;
    for (BatchSlices& page_rows : CutRows(rows, {&column, 1}, kPageBytes)) {
      leaf.pages.push_back({std::move(page_rows), first_row});
      first_row += CountRows(leaf.pages.back().rows);
    }
    return leaf;
  }

  void Encode(const EncodedLeaf& leaf, EncodedPage& page) const {
    const BatchSlices rows = std::move(page.rows);
    if (leaf.is_whole_column()) page.summary = leaf.encoder.Summarize(rows);
    std::string plain = leaf.encoder.EncodePage(rows, page.level_count);
    page.plain_bytes = std::ssize(plain);
    if (codec_.compression == Compression::UNCOMPRESSED) {
      page.body = arrow::Buffer::FromString(std::move(plain));
      return;
    }
    const auto codec = ValueOrThrow(arrow::util::Codec::Create(codec_.compression, codec_.level),
                                    ErrorKind::kUnsupported, path_);
    const ByteSpan input = AsBytes(plain);
    Buffer<std::uint8_t> output(codec->MaxCompressedLen(page.plain_bytes, input.data()));
    const std::size_t size = ValueOrThrow(
        codec->Compress(page.plain_bytes, input.data(), std::ssize(output), output.data()),
        ErrorKind::kIo, path_);
    page.body = arrow::Buffer::FromString(std::string(AsText({output.data(), size})));
  }

  void WritePending() {
    if (pending_.empty()) return;
    const std::int64_t start = sink_->size();
    parquet::RowGroupMetaDataBuilder& row_group = *footer_->AppendRowGroup();
    page_index_->AppendRowGroup();
    for (int column = 0; const EncodedLeaf& leaf : pending_) {
      WriteLeaf(leaf, column++, *row_group.NextColumnChunk());
    }
    row_group.set_num_rows(pending_rows_);
    row_group.Finish(sink_->size() - start);
    pending_.clear();
    pending_bytes_ = 0;
  }

  void WriteLeaf(const EncodedLeaf& leaf, int column,
                 parquet::ColumnChunkMetaDataBuilder& metadata) {
    using parquet::Encoding;
    const LeafEncoder& encoder = leaf.encoder;
    const bool has_statistics = leaf.is_whole_column();
    const bool has_order = encoder.descriptor->sort_order() != parquet::SortOrder::UNKNOWN;
    const auto writer = parquet::PageWriter::Open(
        sink_, codec_.compression, &metadata, -1, -1, arrow::system_memory_pool(),
        /*buffered_row_group=*/false, nullptr, nullptr, /*page_write_checksum_enabled=*/true,
        has_statistics && has_order ? page_index_->GetColumnIndexBuilder(column) : nullptr,
        page_index_->GetOffsetIndexBuilder(column), arrow::util::CodecOptions(codec_.level));
    if (encoder.dictionary) {
      writer->WriteDictionaryPage({std::make_shared<arrow::Buffer>(encoder.dictionary->page),
                                   static_cast<std::int32_t>(encoder.dictionary->indices.size()),
                                   Encoding::PLAIN});
    }
    for (const EncodedPage& page : leaf.pages) {
      writer->WriteDataPage(parquet::DataPageV1(
          page.body, page.level_count,
          encoder.dictionary ? Encoding::RLE_DICTIONARY : Encoding::PLAIN, Encoding::RLE,
          Encoding::RLE, page.plain_bytes,
          has_statistics ? EncodeStatistics(page.summary, encoder) : parquet::EncodedStatistics(),
          page.first_row));
    }
    if (has_statistics) metadata.SetStatistics(EncodeStatistics(leaf.summary, encoder));
    writer->Close(encoder.dictionary.has_value(), /*fallback=*/false);
  }

  std::string path_;
  std::shared_ptr<Sink> sink_;
  ParquetSchema schema_;
  std::vector<int> columns_;
  ParquetCodec codec_;
  parquet::SchemaDescriptor descriptor_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> page_index_;
  std::vector<ValueSummary> summaries_;
  std::int64_t row_count_ = 0;
  // The row group that is encoded but not yet written.
  std::vector<EncodedLeaf> pending_;
  std::int64_t pending_rows_ = 0;
  std::int64_t pending_bytes_ = 0;
};

ParquetWriter::ParquetWriter(std::unique_ptr<OutputStream> output, std::string path,
                             std::span<const Field> fields, std::vector<int> columns,
                             ParquetCodec codec) {
  WhileWriting(path, [&] {
    state_ = std::make_unique<State>(std::move(output), path, fields, std::move(columns), codec);
  });
}

ParquetWriter::~ParquetWriter() = default;

void ParquetWriter::AddRowGroup(std::span<const BatchSlice> rows, Context& context) {
  WhileWriting(state_->path_, [&] { state_->AddRowGroup(rows, context); });
}

void ParquetWriter::Close(const std::map<std::string, std::string>& properties) {
  WhileWriting(state_->path_, [&] { state_->Close(properties); });
}

std::int64_t ParquetWriter::row_count() const { return state_->row_count_; }
std::int64_t ParquetWriter::size() const { return state_->sink_->size() + state_->pending_bytes_; }
std::span<const ValueSummary> ParquetWriter::summaries() const { return state_->summaries_; }

}  // namespace lakesift
