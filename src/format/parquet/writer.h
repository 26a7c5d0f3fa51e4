// Writes a Parquet file as Java Paimon types it, with statistics, a page index, checksums and pages
// small enough to fetch single rows from. libparquet writes the page headers, the page index and
// the footer; encode.h says why it does not encode the pages.
#pragma once

#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "format/parquet/encode.h"
#include "io/file_system.h"

namespace lakesift {

struct ParquetCodec {
  // From a table's options. Throws kUnsupported for one that Parquet or this build lacks.
  static ParquetCodec Of(const Schema& schema);

  arrow::Compression::type compression = arrow::Compression::UNCOMPRESSED;
  int level = 0;
};

// Destroying a writer that was not closed removes its file.
class ParquetWriter {
 public:
  // `columns` tells where each of `fields` is in the batches. `path` is for errors.
  ParquetWriter(std::unique_ptr<OutputStream> output, std::string path,
                std::span<const Field> fields, std::vector<int> columns, ParquetCodec codec);
  ~ParquetWriter();

  // Encodes the rows on all threads while it writes out the previous ones. `rows` is not empty, and
  // is not retained.
  void AddRowGroup(std::span<const BatchSlice> rows, Context& context);
  // The properties become the footer's key-value metadata.
  void Close(const std::map<std::string, std::string>& properties = {});

  std::int64_t row_count() const;
  // Exact once the file is closed.
  std::int64_t size() const;
  // One for each field; those that are not scalar say nothing.
  std::span<const ValueSummary> summaries() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace lakesift
