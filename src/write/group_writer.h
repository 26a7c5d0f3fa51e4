// For writes that read a table's own rows and write them again, in bounded memory.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "format/manifest.h"
#include "write/new_files.h"

namespace lakesift {

// Writes one partition's rows in the order in which they come.
class GroupWriter {
 public:
  // Writes all columns, to files of the table's target size.
  GroupWriter(const Schema& schema, std::span<const Value> partition, NewFiles& files);
  // Writes only `fields`, whose files then hold all the rows, as those of an update must.
  GroupWriter(const Schema& schema, std::span<const Field> fields, std::span<const Value> partition,
              NewFiles& files);
  ~GroupWriter();

  void Add(std::shared_ptr<arrow::RecordBatch> batch, Context& context);
  // Returns the files in the order of Changes::data_files. Those still open get the properties.
  std::vector<ManifestEntry> Finish(Context& context,
                                    const std::map<std::string, std::string>& properties = {});

 private:
  struct State;

  std::unique_ptr<State> state_;
};

// Calls rewrite(i) for each i, where `bytes[i]` is about how much that writes. Small ones run
// together, and a large one alone, on the calling thread.
void ForEachRewrite(std::span<const std::int64_t> bytes,
                    const std::function<void(std::size_t)>& rewrite);

}  // namespace lakesift
