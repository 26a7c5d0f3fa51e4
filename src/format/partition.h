// How partitions are encoded in manifests and in folder names. Values are in the order of
// Schema::partition_keys.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

std::vector<DataType> PartitionTypes(const Schema& schema);

// Lexicographic, by Compare.
std::weak_ordering ComparePartitions(std::span<const Value> a, std::span<const Value> b);
struct PartitionOrder {
  bool operator()(std::span<const Value> a, std::span<const Value> b) const {
    return ComparePartitions(a, b) < 0;
  }
};

// To and from a manifest's `_PARTITION`. `path` is the manifest's, for messages.
std::string EncodePartition(const Schema& schema, std::span<const Value> values);
std::vector<Value> DecodePartition(const Schema& schema, std::string_view bytes,
                                   std::string_view path);

// Throws kUnsupported if the folders that Java looks for depend on its version or its time zone.
void CheckPortablePartitions(const Schema& schema);

// Whether BucketFolderSpellings is complete. It is not for floats, whose digits depend on the
// writer and its JDK, nor where the writer's time zone counts.
bool HasPredictableFolders(const Schema& schema);

// The folder of the first level of partitions, relative to the table: empty, or ending in '/'.
std::string DataFolder(const Schema& schema);

// The values by their keys, as Java spells them to a catalog.
std::map<std::string, std::string> PartitionSpec(const Schema& schema,
                                                 std::span<const Value> values);

// Where to write a partition's data files, relative to the table: "region=eu/bucket-0".
std::string BucketFolder(const Schema& schema, std::span<const Value> values);

// Every folder in which some writer puts them, Java's first. Most partitions have only one.
std::vector<std::string> BucketFolderSpellings(const Schema& schema, std::span<const Value> values,
                                               int bucket);

}  // namespace lakesift
