#include "format/orc/excerpt.h"

#include <algorithm>
#include <string>
#include <vector>

#include "format/array_buffer.h"
#include "format/conform_array.h"
#include "format/orc/excerpt_file.h"
#include "format/orc/runs.h"
#include "format/orc/timestamps.h"

namespace lakesift {
namespace {

using enum StreamKind;

// The most bytes that an integer takes in a run, and that a decimal takes.
constexpr std::int64_t kMostIntegerBytes = 12;
constexpr int kMostDecimalBytes = 19;
// Far more values or bytes than a row group holds, and far from overflow.
constexpr std::int64_t kMostSkipped = std::int64_t{1} << 40;

// The wanted values of a stream, counted from the start of the first row group.
struct Extent {
  std::int64_t skip = 0;
  std::int64_t take = 0;
};

// Counts, and so lengths, are known only by reading a column's parent, so it goes in preorder.
class Excerpter {
 public:
  Excerpter(const ExcerptSource& source, FileRange rows, ExcerptFile& file)
      : source_(source),
        first_group_(source.stripe.GroupOf(rows.begin)),
        last_group_(source.stripe.GroupOf(rows.end - 1)),
        file_(file) {}

  // `slots` counts nulls too, but nothing under a null parent.
  void Copy(std::size_t index, Extent slots, bool may_be_null = true) {
    const OrcNode& node = source_.nodes[index];
    const IndexedColumn& column = source_.stripe.columns[index];
    file_.StartColumn(column);
    const Extent values = CopyNulls(column, slots);
    if (!may_be_null && values.take < slots.take)
      throw Corrupt("{} has a null map key", source_.subject);
    switch (node.kind) {
      case OrcKind::kStruct:
        for (const std::size_t child : node.children) Copy(child, values);
        return;
      case OrcKind::kList:
      case OrcKind::kMap: {
        const Lengths lengths = ReadLengths(column, values);
        WriteIntegers(column, kLength, lengths.taken);
        Copy(node.children[0], lengths.total, node.kind == OrcKind::kList);
        if (node.kind == OrcKind::kMap) Copy(node.children[1], lengths.total);
        return;
      }
      case OrcKind::kFloat:
      case OrcKind::kDouble: {
        const std::int64_t width = node.kind == OrcKind::kFloat ? sizeof(float) : sizeof(double);
        CopyBytes(*column.Find(kData), {values.skip * width, values.take * width});
        return file_.EndStream(*column.Find(kData));
      }
      case OrcKind::kDecimal:
        return CopyDecimals(node, column, values);
      case OrcKind::kTimestamp:
      case OrcKind::kInstant:
        return CopyTimestamps(node, column, values);
      default:
        if (IsBytes(node.type) && !column.has_dictionary())
          return CopyStrings(node, column, values);
        CopyRuns(*column.Find(kData), values);
        if (column.has_dictionary()) CopyStrings(node, column, {0, column.dictionary_size});
    }
  }

 private:
  struct Lengths {
    std::vector<std::int64_t> taken;
    Extent total;
  };

  // It stands at the first row group's first run.
  OrcStream Open(const IndexedStream& indexed) const {
    OrcStream stream(source_.reader, source_.compression,
                     indexed.RangeOf(first_group_, last_group_, source_.compression));
    stream.Skip(indexed.StartOf(first_group_).skip_bytes);
    return stream;
  }

  // It stands at the first row group's first value, or `skip` values later.
  IntegerRuns OpenIntegers(const IndexedColumn& column, StreamKind kind, bool is_signed,
                           std::int64_t skip) const {
    const IndexedStream& indexed = *column.Find(kind);
    IntegerRuns runs(Open(indexed), {column.has_v2_runs(), is_signed});
    for (skip += indexed.StartOf(first_group_).skip_values; skip > 0; --skip) runs.Next();
    return runs;
  }

  void WriteIntegers(const IndexedColumn& column, StreamKind kind,
                     std::span<const std::int64_t> values) {
    AppendIntegerRuns(values, {column.has_v2_runs(), kind != kLength}, file_.bytes());
    file_.EndStream(*column.Find(kind));
  }

  // Returns the values that are not null.
  Extent CopyNulls(const IndexedColumn& column, Extent slots) {
    const IndexedStream* indexed = column.Find(kPresent);
    if (indexed == nullptr) return slots;
    BitRuns runs(Open(*indexed));
    for (std::int64_t i = indexed->StartOf(first_group_).skip_values; i > 0; --i) runs.Next();
    Extent values;
    for (std::int64_t i = 0; i < slots.skip; ++i) values.skip += runs.Next() ? 1 : 0;
    std::vector<bool> bits;
    for (std::int64_t i = 0; i < slots.take; ++i) {
      bits.push_back(runs.Next());
      values.take += bits.back() ? 1 : 0;
    }
    AppendBitRuns(bits, file_.bytes());
    file_.EndStream(*indexed);
    return values;
  }

  Lengths ReadLengths(const IndexedColumn& column, Extent values) const {
    IntegerRuns runs = OpenIntegers(column, kLength, /*is_signed=*/false, 0);
    const auto add_next = [&](std::int64_t& total, std::int64_t most) {
      const std::int64_t length = runs.Next();
      if (length < 0 || length > most - total) {
        throw Corrupt("{} claims over {} bytes or elements in a few rows", source_.subject, most);
      }
      total += length;
      return length;
    };
    Lengths lengths;
    for (std::int64_t i = 0; i < values.skip; ++i) add_next(lengths.total.skip, kMostSkipped);
    for (std::int64_t i = 0; i < values.take; ++i)
      lengths.taken.push_back(add_next(lengths.total.take, kMaxArrayOffset));
    return lengths;
  }

  void CopyBytes(const IndexedStream& indexed, Extent bytes) {
    OrcStream stream = Open(indexed);
    stream.Skip(bytes.skip);
    // Spares the copies of a growing string, but trusts a length only as far as the stream's size.
    file_.bytes().reserve(file_.bytes().size() + std::min(bytes.take, indexed.range.size) +
                          kLongestRunBytes);
    stream.Read(bytes.take, file_.bytes());
  }

  // Leaves the runs for the adapter to decode, if there are enough bytes to hold the values.
  void CopyRuns(const IndexedStream& indexed, Extent values) {
    const std::int64_t skip = indexed.StartOf(first_group_).skip_values + values.skip;
    const std::int64_t count = skip + values.take;
    const std::int64_t size =
        Open(indexed).ReadAtMost(count * kMostIntegerBytes + kLongestRunBytes, file_.bytes());
    if (count > size * kMostValuesPerByte * (indexed.coding == StreamCoding::kBitRuns ? 8 : 1))
      throw Corrupt("{} claims {} values in {} bytes", source_.subject, count, size);
    file_.EndStream(indexed, skip);
  }

  // The values themselves, or their dictionary.
  void CopyStrings(const OrcNode& node, const IndexedColumn& column, Extent values) {
    const IndexedStream& data = *column.Find(column.has_dictionary() ? kDictionaryData : kData);
    Lengths lengths = ReadLengths(column, values);
    const std::size_t begin = file_.bytes().size();
    CopyBytes(data, lengths.total);
    if (node.kind == OrcKind::kChar) RemovePadding(begin, lengths.taken);
    file_.EndStream(data);
    WriteIntegers(column, kLength, lengths.taken);
  }

  // Java pads a CHAR with spaces when it writes, and removes all trailing ones when it reads.
  void RemovePadding(std::size_t begin, std::span<std::int64_t> lengths) {
    const std::string padded = file_.bytes().substr(begin);
    file_.bytes().resize(begin);
    std::string_view rest = padded;
    for (std::int64_t& length : lengths) {
      const std::string_view value = rest.substr(0, length);
      rest.remove_prefix(length);
      length = static_cast<std::int64_t>(value.find_last_not_of(' ') + 1);
      file_.bytes() += value.substr(0, length);
    }
  }

  void CopyDecimals(const OrcNode& node, const IndexedColumn& column, Extent values) {
    const auto require = [&](bool condition) {
      if (!condition) ThrowMisfit(node.type, source_.subject);
    };
    OrcStream digits = Open(*column.Find(kData));
    for (std::int64_t i = -values.skip; i < values.take; ++i) {
      std::uint8_t byte = 0x80;
      for (int size = 0; byte >= 0x80; ++size) {
        require(size < kMostDecimalBytes);
        byte = digits.ReadByte();
        if (i >= 0) file_.bytes().push_back(static_cast<char>(byte));
      }
    }
    file_.EndStream(*column.Find(kData));
    IntegerRuns runs = OpenIntegers(column, kSecondary, /*is_signed=*/true, values.skip);
    std::vector<std::int64_t> scales(values.take);
    for (std::int64_t& scale : scales) {
      scale = runs.Next();
      // The adapter would take seconds to rescale by a negative one.
      require(scale >= 0 && scale <= kMaxDecimalDigits);
    }
    WriteIntegers(column, kSecondary, scales);
  }

  void CopyTimestamps(const OrcNode& node, const IndexedColumn& column, Extent values) {
    const OrcTimestamps timestamps(node, source_.stripe.writer_zone, source_.has_local_instants,
                                   source_.subject);
    IntegerRuns seconds = OpenIntegers(column, kData, /*is_signed=*/true, values.skip);
    IntegerRuns nanos = OpenIntegers(column, kSecondary, /*is_signed=*/false, values.skip);
    std::vector<std::int64_t> converted;
    for (std::int64_t i = 0; i < values.take; ++i)
      converted.push_back(timestamps.Convert(seconds.Next(), nanos.Next()));
    WriteIntegers(column, kData, converted);
  }

  const ExcerptSource& source_;
  std::size_t first_group_;
  std::size_t last_group_;
  ExcerptFile& file_;
};

}  // namespace

std::shared_ptr<arrow::Array> ReadExcerpt(const ExcerptSource& source, FileRange rows) {
  const Extent slots{rows.begin - source.stripe.FirstRowOf(source.stripe.GroupOf(rows.begin)),
                     rows.end - rows.begin};
  ExcerptFile file(source.nodes);
  Excerpter(source, rows, file).Copy(0, slots);
  return std::move(file).Decode(slots.take, source.subject);
}

}  // namespace lakesift
