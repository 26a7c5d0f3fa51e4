#include "companion/segment_builder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "base/quantile.h"
#include "base/scratch.h"
#include "companion/calibration.h"
#include "companion/clustering.h"
#include "companion/code_kernels.h"
#include "io/thread_pool.h"
#include "vector/nearest_centroid.h"
#include "vector/reservoir.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

// More lists mean fewer rows to scan, and more centroids to measure and to build.
constexpr double kListsPerRootOfRows = 2.5;
constexpr std::int64_t kFewestRowsPerList = 32;
// Fewer rows are quickly scanned whole, and would not show their clusters.
constexpr std::int64_t kFewestClusteredRows = 6000;
constexpr std::size_t kSamplePerList = 52;
constexpr std::size_t kMostSampleBytes = 192 << 20;
constexpr std::size_t kFittedRows = 4096;  // Enough for the mean and the scale.
constexpr std::size_t kRowsPerStep = 256;

std::size_t ListsFor(std::int64_t rows) {
  if (rows < kFewestClusteredRows) return 1;
  const auto by_root = static_cast<std::int64_t>(kListsPerRootOfRows * std::sqrt(rows));
  return static_cast<std::size_t>(std::min(by_root, rows / kFewestRowsPerList));
}

// Sets the mean, the scale and the typical norm. A few vast vectors do not sway them.
void FitSpace(VectorRows sample, SegmentHead& head) {
  constexpr double kVastSquares = 1e4;  // Times the median.
  head.mean.assign(head.dimension, 0);
  std::vector<double> squares(std::min(sample.count, kFittedRows));
  if (squares.empty()) return;
  for (std::size_t i = 0; i < squares.size(); ++i)
    squares[i] = SquaredNorm({sample.row(i), head.dimension});
  const double median = Quantile(squares, 0.5);
  std::vector<double> sums(head.dimension);
  double count = 0;
  double square = 0;
  for (std::size_t i = 0; i < squares.size(); ++i) {
    if (median > 0 && squares[i] > kVastSquares * median) continue;
    count += 1;
    square += squares[i];
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += sample.row(i)[j];
  }
  for (std::size_t j = 0; j < sums.size(); ++j) head.mean[j] = static_cast<float>(sums[j] / count);
  square /= count;
  const auto bounded_root = [](double value) {
    return static_cast<float>(std::sqrt(std::clamp(value, 1e-24, 1e20)));
  };
  head.typical_norm = bounded_root(square);
  // The second term is for vectors that are all alike.
  head.scale = bounded_root(square - SquaredNorm(head.mean) + 1e-8 * square);
}

// Vectors in a segment's space. One that does not fit there is zero.
struct MappedRows {
  MappedRows(const CodeSpace& space, VectorRows vectors, Buffer<float>& memory)
      : mapped(vectors.count) {
    const std::size_t width = space.width();
    if (memory.size() < vectors.count * width) memory = Buffer<float>(vectors.count * width);
    ParallelForEach(vectors.count, kRowsPerStep, [&](std::size_t i) {
      thread_local Scratch<float> scratch;
      mapped[i] = space.MapRow(vectors.row(i), &memory[i * width], scratch.Get(width));
      if (!mapped[i].fits) std::fill_n(&memory[i * width], width, 0.0F);
    });
    points = {memory.data(), width, vectors.count};
  }

  std::vector<CodeSpace::Row> mapped;
  VectorRows points;
};

Clustering Cluster(const CodeSpace& space, VectorRows sample, std::size_t lists, Context& context) {
  if (lists == 1) return Clustering(space.width());
  Buffer<float> memory;
  return {MappedRows(space, sample, memory).points, std::min(lists, sample.count), context};
}

// The codes of all rows, in the order in which they came.
class CodedRows {
 public:
  struct Row {
    float sign_base = 0;
    float sign_factor = 0;
    float square = 0;  // Of the residual.
    float own = 0;
    float along = 0;
  };

  CodedRows(const SegmentHead& head, const CodeSpace& space, Clustering& clustering)
      : head_(head),
        span_(head.span()),
        layout_(head.layout()),
        space_(space),
        clustering_(clustering),
        rows_(head.rows),
        centroids_(head.rows),
        codes_(head.rows * stride()) {
    MeasureCentroids();
  }

  void Add(const VectorBatch& batch, Context& context) {
    LAKESIFT_CHECK(batch.vectors.count <= rows_.size() - count_);
    const MappedRows mapped(space_, batch.vectors, memory_);
    const Buffer<std::uint32_t> nearest = clustering_.Assign(mapped.points, context);
    const auto record_of = [&](std::size_t i) {
      return RowRecord{.id = span_.LocalIdOf(batch.rows[i]),
                       .vector_offset = batch.offsets.empty() ? 0 : batch.offsets[i]};
    };
    ParallelForEach(batch.vectors.count, kRowsPerStep, [&](std::size_t i) {
      Encode(count_ + i, mapped.points.row(i), mapped.mapped[i].own_term, nearest[i], record_of(i));
      if (!mapped.mapped[i].fits) centroids_[count_ + i] = kUncoded;
    });
    for (std::size_t i = 0; i < batch.vectors.count; ++i) {
      if (mapped.mapped[i].fits && clustering_.IsMisfit(nearest[i], rows_[count_ + i].square) &&
          misfit_points_.size() * sizeof(float) < kMostSampleBytes) {
        misfits_.push_back({count_ + i, mapped.mapped[i].own_term, record_of(i)});
        misfit_points_.insert(misfit_points_.end(), mapped.points.row(i), mapped.points.row(i + 1));
      }
    }
    count_ += batch.vectors.count;
  }

  // Codes the misfits again, with centroids of their own.
  void Finish(Context& context) {
    LAKESIFT_CHECK(count_ == rows_.size());
    memory_ = {};
    const VectorRows points{misfit_points_.data(), layout_.width, misfits_.size()};
    const Buffer<std::uint32_t> nearest = clustering_.AddCentroidsFor(points, context);
    MeasureCentroids();
    ParallelForEach(misfits_.size(), kRowsPerStep, [&](std::size_t i) {
      const Misfit& misfit = misfits_[i];
      Encode(misfit.position, points.row(i), misfit.own_term, nearest[i], misfit.record);
    });
    std::ranges::replace(centroids_, kUncoded, uncoded());
  }

  std::size_t count() const { return count_; }
  // Once finished, it stands for the centroid of a row that is too far out to be coded.
  std::uint32_t uncoded() const { return static_cast<std::uint32_t>(centroid_norms_.size()); }
  std::span<const std::uint32_t> centroids() const { return centroids_; }
  const Row& operator[](std::size_t i) const { return rows_[i]; }

  // Fills a list's bytes, and its slots' ids.
  void WriteList(std::span<const std::uint32_t> members, std::uint8_t* out, LocalId* ids) const {
    constexpr std::size_t kGroupRows = ListLayout::kGroupRows;
    const std::size_t slots = ListLayout::GroupsOf(members.size()) * kGroupRows;
    std::uint8_t* const records = out + layout_.RecordsAt(members.size());
    std::fill(records + members.size() * layout_.record_bytes(),
              out + layout_.BytesOf(members.size()), 0);
    const std::vector<std::uint8_t> no_signs(layout_.width / 8);
    for (std::size_t i = 0; i < slots; ++i) {
      std::uint8_t* const group = out + i / kGroupRows * layout_.group_bytes();
      if (i >= members.size()) {
        PlaceInGroup(no_signs.data(), layout_.width, kExcluded, 0, i % kGroupRows, group);
        ids[i] = static_cast<LocalId>(SegmentSlots::kAbsent);
        continue;
      }
      const Row& row = rows_[members[i]];
      const std::uint8_t* const code = &codes_[members[i] * stride()];
      PlaceInGroup(code + layout_.record_bytes(), layout_.width, row.sign_base, row.sign_factor,
                   i % kGroupRows, group);
      std::copy_n(code, layout_.record_bytes(), records + i * layout_.record_bytes());
      std::memcpy(&ids[i], code + offsetof(RowRecord, id), sizeof(LocalId));
    }
  }

 private:
  static constexpr std::uint32_t kUncoded = UINT32_MAX;

  struct Misfit {
    std::size_t position = 0;
    float own_term = 0;
    RowRecord record;
  };

  void MeasureCentroids() {
    const VectorRows centroids = clustering_.centroids();
    for (std::size_t i = centroid_norms_.size(); i < centroids.count; ++i)
      centroid_norms_.push_back(Norm({centroids.row(i), centroids.dimension}));
  }

  // A row has its record, and then its signs.
  std::size_t stride() const { return layout_.record_bytes() + layout_.width / 8; }

  void Encode(std::size_t i, const float* point, float own_term, std::uint32_t centroid,
              RowRecord record) {
    std::uint8_t* const code = &codes_[i * stride()];
    const RowTerms terms =
        EncodeResidual(point, clustering_.centroids().row(centroid), layout_.width,
                       code + layout_.record_bytes(), code + sizeof(RowRecord));
    const float own = terms.square + own_term;
    const bool from_origin = head_.IsCodedFromOrigin(clustering_.scales()[centroid]);
    const auto base = [&](CodeTerms coded) {
      return own + 2 * (from_origin ? terms.centroid_dot : coded.factor * coded.centroid_dot);
    };
    record.base = base(terms.nibbles);
    record.factor = terms.nibbles.factor;
    std::memcpy(code, &record, sizeof(record));
    centroids_[i] = centroid;
    const float norm = centroid_norms_[centroid];
    rows_[i] = {base(terms.signs), terms.signs.factor, terms.square, own,
                norm > 0 ? terms.centroid_dot / norm : 0};
  }

  const SegmentHead& head_;
  RowRange span_;
  ListLayout layout_;
  const CodeSpace& space_;
  Clustering& clustering_;
  std::vector<float> centroid_norms_;
  std::vector<Misfit> misfits_;
  std::vector<float> misfit_points_;
  Buffer<float> memory_;
  std::size_t count_ = 0;
  Buffer<Row> rows_;
  Buffer<std::uint32_t> centroids_;
  Buffer<std::uint8_t> codes_;
};

struct List {
  std::uint32_t centroid = 0;
  std::vector<std::uint32_t> members;
};

// A few rows that lie far from their centroid would vanish in its statistics. So they form lists of
// their own around it, one for each doubling of the squared distance.
std::vector<List> SplitIntoShells(const CodedRows& rows) {
  const ListMembers by_centroid(rows.centroids(), rows.uncoded() + 1);
  std::vector<List> lists;
  for (std::uint32_t centroid = 0; centroid < rows.uncoded(); ++centroid) {
    const std::span<const std::uint32_t> members = by_centroid[centroid];
    if (members.empty()) continue;
    std::vector<float> squares;
    for (const std::uint32_t member : members) squares.push_back(rows[member].square);
    // The first shell starts at twice this, beyond the usual tail of a cluster.
    const float inner = 1.5F * std::max(Quantile(squares, 0.5), 1e-12F);
    constexpr int kShells = 24;
    std::array<std::vector<std::uint32_t>, kShells> shells;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const int shell = squares[i] < 2 * inner ? 0 : std::ilogb(squares[i] / inner);
      shells[std::min(shell, kShells - 1)].push_back(members[i]);
    }
    for (auto& shell : shells) {
      if (!shell.empty()) lists.push_back({centroid, std::move(shell)});
    }
  }
  const auto uncoded = by_centroid[rows.uncoded()];
  lists.push_back({rows.uncoded() - 1, {uncoded.begin(), uncoded.end()}});
  return lists;
}

ListStats StatsOf(const CodedRows& rows, std::span<const std::uint32_t> members) {
  const auto mean = [&](const auto& value) {
    double sum = 0;
    for (const std::uint32_t member : members) sum += value(rows[member]);
    return static_cast<float>(sum / static_cast<double>(std::max<std::size_t>(members.size(), 1)));
  };
  using Row = CodedRows::Row;
  ListStats stats{.own_mean = mean([](const Row& row) { return row.own; }),
                  .along_mean = mean([](const Row& row) { return row.along; })};
  const auto own = [&](const Row& row) { return double{row.own} - stats.own_mean; };
  const auto along = [&](const Row& row) { return double{row.along} - stats.along_mean; };
  stats.own_variance = mean([&](const Row& row) { return own(row) * own(row); });
  stats.along_variance = mean([&](const Row& row) { return along(row) * along(row); });
  stats.covariance = mean([&](const Row& row) { return own(row) * along(row); });
  stats.across_square =
      std::max(0.0F, mean([](const Row& row) { return row.square - row.along * row.along; }));
  return stats;
}

// Gives the head the centroids that have a list, and numbers them anew.
void KeepCentroids(const Clustering& clustering, std::span<List> lists, SegmentHead& head) {
  const std::size_t width = head.layout().width;
  std::optional<std::uint32_t> last;
  for (List& list : lists) {
    if (std::exchange(last, list.centroid) != list.centroid) {
      const auto bytes = std::span(clustering.bytes()).subspan(list.centroid * width, width);
      head.centroids.insert(head.centroids.end(), bytes.begin(), bytes.end());
      head.centroid_scales.push_back(clustering.scales()[list.centroid]);
    }
    list.centroid = static_cast<std::uint32_t>(head.centroid_scales.size() - 1);
  }
}

Segment Assemble(SegmentHead head, const Clustering& clustering, const CodedRows& rows) {
  std::vector<List> lists = SplitIntoShells(rows);
  KeepCentroids(clustering, lists, head);
  std::vector<std::size_t> offsets = {0};
  std::vector<std::size_t> slots = {0};
  for (const List& list : lists) {
    offsets.push_back(offsets.back() + head.layout().BytesOf(list.members.size()));
    slots.push_back(slots.back() +
                    ListLayout::GroupsOf(list.members.size()) * ListLayout::kGroupRows);
  }
  Buffer<std::uint8_t> body(offsets.back());
  Buffer<LocalId> ids(slots.back());
  head.lists.resize(lists.size());
  ParallelFor(lists.size(), [&](std::size_t i) {
    const std::vector<std::uint32_t>& members = lists[i].members;
    head.lists[i] = {.centroid = lists[i].centroid,
                     .rows = static_cast<std::uint32_t>(members.size()),
                     .stats = StatsOf(rows, members)};
    rows.WriteList(members, body.data() + offsets[i], ids.data() + slots[i]);
  });
  return {std::move(head), std::move(ids), std::move(body)};
}

// If it gives the donor's centroids, the head has the donor's space and calibration too.
std::optional<Clustering> Borrow(const SegmentHead& donor, VectorRows sample, SegmentHead& head,
                                 Context& context) {
  constexpr std::int64_t kFewestRows = 200;  // Fewer cost less to scan than their centroids would.
  if (donor.metric != head.metric || donor.dimension != head.dimension ||
      donor.centroid_scales.size() < 2 || head.rows < kFewestRows || 2 * head.rows > donor.rows) {
    return std::nullopt;
  }
  Clustering clustering(donor);
  Buffer<float> memory;
  sample.count = std::min(sample.count, kFittedRows);
  const MappedRows mapped(CodeSpace(donor), sample, memory);
  if (!std::ranges::all_of(mapped.mapped, &CodeSpace::Row::fits) ||
      !clustering.Suits(mapped.points, context))
    return std::nullopt;
  head.mean = donor.mean;
  head.scale = donor.scale;
  head.typical_norm = donor.typical_norm;
  // Lists of a row or two are forecast worse than the donor's are under its sparsest filter.
  constexpr float kMoreCaution = 0.3F;
  head.cautions.by_filter.fill(std::ranges::max(donor.cautions.by_filter) + kMoreCaution);
  head.cautions.unusual = std::max(donor.cautions.unusual, head.cautions.by_filter[0]);
  return clustering;
}

}  // namespace

Segment BuildSegment(SegmentHead head, const VectorSource& source, Context& context,
                     const SegmentHead* donor) {
  std::int64_t most_rows = 0;
  for (const SegmentSource& shard : head.sources) most_rows += shard.range.size();
  Reservoir reservoir(std::min(std::max(kFittedRows, kSamplePerList * ListsFor(most_rows)),
                               kMostSampleBytes / sizeof(float) / head.layout().width),
                      head.dimension);
  source([&](const VectorBatch& batch) { reservoir.Add(batch.vectors); });
  head.rows = reservoir.seen();
  const std::size_t lists = ListsFor(head.rows);
  const VectorRows sample = reservoir.First(std::max(kFittedRows, kSamplePerList * lists));

  std::optional<Clustering> borrowed;
  if (donor != nullptr) borrowed = Borrow(*donor, sample, head, context);
  if (!borrowed) FitSpace(sample, head);
  const CodeSpace space(head);
  Clustering clustering = borrowed ? std::move(*borrowed) : Cluster(space, sample, lists, context);
  CodedRows rows(head, space, clustering);
  source([&](const VectorBatch& batch) {
    rows.Add(batch, context);
    context.ReportProgress("coding", static_cast<std::int64_t>(rows.count()), head.rows);
  });
  rows.Finish(context);
  head.concentration = clustering.concentration();
  const auto segment = std::make_shared<Segment>(Assemble(std::move(head), clustering, rows));
  if (!borrowed) segment->set_cautions(Calibrate(segment, sample, context));
  return std::move(*segment);
}

std::int64_t SegmentBytes(std::int64_t rows, std::size_t dimension) {
  const ListLayout layout{RqRotation::PaddedDimension(dimension)};
  return rows * static_cast<std::int64_t>(layout.group_bytes() / ListLayout::kGroupRows +
                                          layout.record_bytes() + 2 * sizeof(LocalId));
}

bool IsWorthCoding(std::int64_t rows, std::size_t shards, std::size_t dimension) {
  // A search by codes costs about as much as scoring so many bytes of floats. A row's own steps
  // count as some bytes more, and a shard's as many.
  constexpr double kSearchBytes = 512 << 10;
  constexpr double kRowBytes = 64;
  constexpr double kShardBytes = 16 << 10;
  return static_cast<double>(rows) * (static_cast<double>(dimension * sizeof(float)) + kRowBytes) +
             static_cast<double>(shards) * kShardBytes >
         kSearchBytes;
}

bool WouldOutgrow(std::int64_t rows, const SegmentHead& head) {
  return ListsFor(rows / 2) > head.centroid_scales.size();
}

bool FitsOneSegment(std::int64_t rows, std::size_t dimension) {
  constexpr std::int64_t kMostBytes = 512 << 20;  // A build holds twice that.
  return rows <= kMostBytes / SegmentBytes(1, dimension);
}

std::vector<std::size_t> GroupIntoSegments(std::span<const RowRange> ranges,
                                           std::size_t dimension) {
  constexpr std::int64_t kMostSpan = 1 << 26;  // A filtered search copies a bit for each row of it.
  std::vector<std::size_t> lengths;
  RowRange span;
  std::int64_t rows = 0;
  for (const RowRange range : ranges) {
    if (lengths.empty() || range.begin < span.end || range.end - span.begin > kMostSpan ||
        !FitsOneSegment(rows + range.size(), dimension)) {
      lengths.push_back(0);
      span.begin = range.begin;
      rows = 0;
    }
    ++lengths.back();
    span.end = range.end;
    rows += range.size();
  }
  return lengths;
}

SegmentSource SourceFor(const ShardEntry& shard) {
  const std::string& path = shard.file.path();
  return {path.substr(path.rfind('/') + 1), shard.file.size(), shard.range};
}

}  // namespace lakesift
