// .npy and .fvecs files.
#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/input.h"
#include "ingest/user_file.h"

namespace lakesift::ingest {
namespace {

static_assert(std::endian::native == std::endian::little);

enum class Order : std::uint8_t {
  kByRow,
  kByColumn,
  kByRowAfterLength,  // Each row follows its length, an int32.
};
constexpr std::int64_t kLengthBytes = 4;
// Far more than a matrix needs: only structured dtypes, which are refused, have long headers.
constexpr std::int64_t kMaxNpyHeaderBytes = 1 << 16;

struct Matrix {
  std::shared_ptr<arrow::DataType> element;
  bool big_endian = false;
  Order order = Order::kByRow;
  std::int64_t offset = 0;
  std::int64_t rows = 0;
  std::int64_t dimension = 0;
};

class MatrixSource {
 public:
  MatrixSource(const std::string& path, const Matrix& matrix, std::shared_ptr<arrow::Field> column)
      : path_(path),
        matrix_(matrix),
        column_(std::move(column)),
        file_(OpenUserFile(path)),
        width_(matrix.element->byte_width()),
        row_bytes_(matrix.dimension * width_) {}

  SourceBatch operator()() {
    const std::int64_t count = std::min(RowsPerBatch(row_bytes_), matrix_.rows - row_);
    if (count == 0) return {};
    const std::shared_ptr<arrow::Buffer> values =
        Check(arrow::AllocateBuffer(count * row_bytes_), path_);
    std::uint8_t* out = values->mutable_data();
    switch (matrix_.order) {
      case Order::kByRow:
        ReadExactly(row_ * row_bytes_, count * row_bytes_, out);
        break;
      case Order::kByColumn:
        ReadColumns(count, out);
        break;
      case Order::kByRowAfterLength:
        ReadRowsAfterLengths(count, out);
        break;
    }
    if (matrix_.big_endian) {
      for (std::int64_t i = 0; i < values->size(); i += width_) {
        std::reverse(out + i, out + i + width_);
      }
    }
    row_ += count;
    auto elements = arrow::MakeArray(
        arrow::ArrayData::Make(matrix_.element, count * matrix_.dimension, {nullptr, values}, 0));
    const auto lists =
        std::make_shared<arrow::FixedSizeListArray>(column_->type(), count, elements);
    return {arrow::RecordBatch::Make(arrow::schema({column_}), count, {lists})};
  }

 private:
  std::int64_t ReadUpTo(std::int64_t offset, std::int64_t size, std::uint8_t* out) {
    return Check(file_->ReadAt(matrix_.offset + offset, size, out), path_);
  }

  void ReadExactly(std::int64_t offset, std::int64_t size, std::uint8_t* out) {
    if (ReadUpTo(offset, size, out) != size) {
      throw InvalidArgument("{} changed while it was being read", path_);
    }
  }

  void ReadColumns(std::int64_t count, std::uint8_t* out) {
    scratch_.resize(count * width_);
    for (std::int64_t c = 0; c < matrix_.dimension; ++c) {
      ReadExactly((c * matrix_.rows + row_) * width_, count * width_, scratch_.data());
      for (std::int64_t r = 0; r < count; ++r) {
        std::memcpy(out + r * row_bytes_ + c * width_, &scratch_[r * width_], width_);
      }
    }
  }

  void ReadRowsAfterLengths(std::int64_t count, std::uint8_t* out) {
    const std::int64_t stride = kLengthBytes + row_bytes_;
    scratch_.resize(count * stride);
    const std::int64_t size = ReadUpTo(row_ * stride, count * stride, scratch_.data());
    for (std::int64_t r = 0; r < count; ++r) {
      std::int32_t length = 0;
      std::memcpy(&length, &scratch_[r * stride], kLengthBytes);
      if (r * stride + kLengthBytes <= size && length != matrix_.dimension) {
        throw BadRow(path_, 0, row_ + r, kBareVectorColumn,
                     fmt::format("the vector has {} values, but the column's vectors have {}",
                                 length, matrix_.dimension));
      }
      if ((r + 1) * stride > size) {
        throw BadRow(path_, 0, row_ + r, kBareVectorColumn,
                     "the file ends in the middle of the vector");
      }
      std::memcpy(out + r * row_bytes_, &scratch_[r * stride + kLengthBytes], row_bytes_);
    }
  }

  std::string path_;
  Matrix matrix_;
  std::shared_ptr<arrow::Field> column_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::int64_t width_;
  std::int64_t row_bytes_;
  std::int64_t row_ = 0;
  std::vector<std::uint8_t> scratch_;
};

Input MatrixInput(const std::string& path, const Matrix& matrix) {
  const auto column = arrow::field(
      kBareVectorColumn,
      arrow::fixed_size_list(matrix.element, static_cast<std::int32_t>(matrix.dimension)));
  return {.name = path,
          .columns = {column},
          .rows = matrix.rows,
          .bare_vectors = true,
          .read = [=](const Targets&) { return MatrixSource(path, matrix, column); }};
}

void CheckFileDimension(const std::string& path, std::int64_t dimension) {
  if (dimension < 1 || dimension > kMaxDimension) {
    throw InvalidArgument("{} has vectors of {} values; the limits are 1 and {}", path, dimension,
                          WithCommas(kMaxDimension));
  }
}

Error BadNpyHeader(const std::string& path) {
  return InvalidArgument("{} does not start with a valid .npy header", path);
}

// What follows `key` and its colon in the header, which is a Python dict.
std::string_view AfterKey(const std::string& path, std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw BadNpyHeader(path);
  return Trim(header.substr(colon + 1));
}

void ParseNpyType(const std::string& path, std::string_view text, Matrix& matrix) {
  const std::map<std::string_view, std::shared_ptr<arrow::DataType>> types = {
      {"f2", arrow::float16()}, {"f4", arrow::float32()}, {"f8", arrow::float64()},
      {"i1", arrow::int8()},    {"i2", arrow::int16()},   {"i4", arrow::int32()},
      {"i8", arrow::int64()},   {"u1", arrow::uint8()},   {"u2", arrow::uint16()},
      {"u4", arrow::uint32()},  {"u8", arrow::uint64()}};
  // A quote, the byte order, the type and a quote.
  const auto found =
      text.size() >= 5 && text[0] == text[4] ? types.find(text.substr(2, 2)) : types.end();
  if (found == types.end()) {
    throw InvalidArgument(
        "{} has the dtype {}, not floats or integers; save np.stack(vectors).astype('float32')",
        path, Excerpt(text.substr(0, text.find(", 'fortran_order'"))));
  }
  matrix.element = found->second;
  matrix.big_endian = text[1] == '>';
}

void ParseNpyShape(const std::string& path, std::string_view text, Matrix& matrix) {
  const std::size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) throw BadNpyHeader(path);
  std::vector<std::int64_t> shape;
  for (std::string_view rest = Trim(text.substr(1, close - 1)); !rest.empty();) {
    const std::size_t comma = std::min(rest.find(','), rest.size());
    const std::optional<std::int64_t> extent = ParseInt64(Trim(rest.substr(0, comma)));
    if (!extent || *extent < 0) throw BadNpyHeader(path);
    shape.push_back(*extent);
    rest = Trim(rest.substr(std::min(comma + 1, rest.size())));
  }
  // Stacking a model's outputs one at a time gives (rows, 1, dimension).
  if (shape.size() == 3 && shape[1] == 1) shape.erase(shape.begin() + 1);
  if (shape.empty() || shape.size() > 2) {
    throw InvalidArgument("{} has the shape {}; reshape it to (rows, dimension)", path,
                          text.substr(0, close + 1));
  }
  matrix.rows = shape.size() == 2 ? shape[0] : 1;
  matrix.dimension = shape.back();
  CheckFileDimension(path, matrix.dimension);
}

}  // namespace

// Layout: magic (6 bytes) | version (2) | header size (u16 in version 1, then u32) | header | data.
Input OpenNpy(const std::string& path) {
  const std::string head = ReadHead(path, kMaxNpyHeaderBytes);
  if (head.size() < 12 || !head.starts_with("\x93NUMPY")) throw BadNpyHeader(path);
  const std::size_t size_bytes = head[6] == 1 ? 2 : 4;
  std::size_t header_size = 0;
  std::memcpy(&header_size, &head[8], size_bytes);
  const std::size_t start = 8 + size_bytes;
  if (header_size > head.size() - start) throw BadNpyHeader(path);
  const std::string_view header = std::string_view(head).substr(start, header_size);

  Matrix matrix;
  matrix.offset = static_cast<std::int64_t>(start + header_size);
  ParseNpyType(path, AfterKey(path, header, "descr"), matrix);
  ParseNpyShape(path, AfterKey(path, header, "shape"), matrix);
  if (AfterKey(path, header, "fortran_order").starts_with("True")) matrix.order = Order::kByColumn;

  const std::int64_t size = Check(OpenUserFile(path)->GetSize(), path) - matrix.offset;
  const std::int64_t row_bytes = matrix.dimension * matrix.element->byte_width();
  if (size / row_bytes != matrix.rows || size % row_bytes != 0) {
    throw InvalidArgument("{} {}: its header promises {} rows of {} bytes, and {} bytes follow",
                          path, size / row_bytes < matrix.rows ? "is cut short" : "is too long",
                          matrix.rows, row_bytes, size);
  }
  return MatrixInput(path, matrix);
}

Input OpenFvecs(const std::string& path) {
  const std::string head = ReadHead(path, kLengthBytes);
  std::int32_t dimension = 0;
  std::memcpy(&dimension, head.data(), head.size());
  CheckFileDimension(path, dimension);
  const std::int64_t stride = kLengthBytes + dimension * std::int64_t{sizeof(float)};
  const std::int64_t size = Check(OpenUserFile(path)->GetSize(), path);
  // A partial last row counts, so that reading it says what is wrong.
  return MatrixInput(path, {.element = arrow::float32(),
                            .order = Order::kByRowAfterLength,
                            .rows = (size + stride - 1) / stride,
                            .dimension = dimension});
}

}  // namespace lakesift::ingest
