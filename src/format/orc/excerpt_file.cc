#include "format/orc/excerpt_file.h"

#include <arrow/adapters/orc/adapter.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>

#include "types/arrow_types.h"

namespace lakesift {
namespace {

constexpr std::string_view kMagic = "ORC";
// Row indexes come first in a stripe but are known last, so this much is left for each.
constexpr std::size_t kRowIndexBytes = 64;

// Integers are all read as LONG, which the adapter does not truncate.
OrcKind KindInExcerpt(OrcKind stored) {
  switch (stored) {
    case OrcKind::kShort:
    case OrcKind::kInt:
    case OrcKind::kDate:
    case OrcKind::kTimestamp:
    case OrcKind::kInstant:
      return OrcKind::kLong;
    case OrcKind::kVarchar:
    case OrcKind::kChar:
      return OrcKind::kString;
    default:
      return stored;
  }
}

std::string StreamMessage(StreamKind kind, std::size_t column, std::size_t size) {
  return ProtoWriter()
      .Add(1, static_cast<std::uint64_t>(kind))
      .Add(2, column)
      .Add(3, size)
      .message();
}

std::string TypeMessage(const OrcNode& node, std::span<const OrcNode> nodes) {
  ProtoWriter type;
  type.Add(1, static_cast<std::uint64_t>(KindInExcerpt(node.kind)));
  for (const std::size_t child : node.children) {
    type.Add(2, child);
    if (node.kind == OrcKind::kStruct) type.Add(3, nodes[child].name);
  }
  if (node.kind == OrcKind::kDecimal) type.Add(5, node.precision).Add(6, node.scale);
  return type.message();
}

}  // namespace

ExcerptFile::ExcerptFile(std::span<const OrcNode> nodes)
    : nodes_(nodes),
      bytes_(kMagic),
      data_begin_(kMagic.size() + nodes.size() * kRowIndexBytes),
      stream_begin_(data_begin_) {
  bytes_.resize(data_begin_);
}

void ExcerptFile::StartColumn(const IndexedColumn& stored) {
  positions_.emplace_back();
  stripe_footer_.Add(
      2, ProtoWriter().Add(1, stored.encoding).Add(2, stored.dictionary_size).message());
}

void ExcerptFile::EndStream(const IndexedStream& stored, std::int64_t skip_values) {
  stripe_footer_.Add(
      1, StreamMessage(stored.kind, positions_.size() - 1, bytes_.size() - stream_begin_));
  stream_begin_ = bytes_.size();
  if (stored.is_dictionary) return;
  ProtoWriter& positions = positions_.back().Add(1, std::uint64_t{0});
  if (stored.coding == StreamCoding::kRuns) positions.Add(1, skip_values);
  if (stored.coding == StreamCoding::kBitRuns)
    positions.Add(1, skip_values / 8).Add(1, skip_values % 8);
}

void ExcerptFile::Finish(std::int64_t rows) {
  std::string indexes;
  ProtoWriter index_streams;
  for (std::size_t column = 0; column < positions_.size(); ++column) {
    const std::string index =
        ProtoWriter().Add(1, "").Add(1, positions_[column].message()).message();
    LAKESIFT_CHECK(index.size() <= kRowIndexBytes);
    indexes += index;
    index_streams.Add(1, StreamMessage(StreamKind::kRowIndex, column, index.size()));
  }
  const std::size_t stripe_begin = data_begin_ - indexes.size();
  bytes_.replace(stripe_begin, indexes.size(), indexes);
  const std::string stripe_footer = index_streams.message() + stripe_footer_.message();
  ProtoWriter stripe;
  stripe.Add(1, stripe_begin).Add(2, indexes.size()).Add(3, bytes_.size() - data_begin_);
  stripe.Add(4, stripe_footer.size()).Add(5, 1 + rows);

  ProtoWriter footer;
  footer.Add(3, stripe.message());
  for (const OrcNode& node : nodes_) footer.Add(4, TypeMessage(node, nodes_));
  footer.Add(6, 1 + rows).Add(8, /*row index stride*/ 1);
  ProtoWriter postscript;
  postscript.Add(1, footer.message().size()).Add(2, OrcCompression::kNone).Add(8000, kMagic);
  bytes_ += stripe_footer + footer.message() + postscript.message();
  bytes_.push_back(static_cast<char>(postscript.message().size()));
}

std::shared_ptr<arrow::Array> ExcerptFile::Decode(std::int64_t rows, std::string_view subject) && {
  Finish(rows);
  const auto checked = [&](auto result) {
    return ValueOrThrow(std::move(result), ErrorKind::kCorrupt, subject);
  };
  const auto file = checked(arrow::adapters::orc::ORCFileReader::Open(
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes_))),
      arrow::system_memory_pool()));
  ThrowIfFailed(file->Seek(1), ErrorKind::kCorrupt, subject);
  const auto batch = checked(checked(file->NextStripeReader(rows))->Next());
  LAKESIFT_CHECK(batch != nullptr && batch->num_rows() == rows);
  return batch->column(0);
}

}  // namespace lakesift
