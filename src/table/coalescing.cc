#include "table/coalescing.h"

#include <algorithm>
#include <atomic>
#include <ranges>

namespace lakesift {
namespace {

// Each copy that is evicted, or cannot be made, doubles the wait for the next, up to this often.
constexpr int kMaxBackoffs = 10;
// The parts stay cached beside their copies until they age out, and vectors need room too.
constexpr double kCacheShareOfCopies = 0.25;

}  // namespace

// Shared by all snapshots whose run starts with the same part. Races cost at most a needless copy.
struct PartRun::State {
  struct Counts {
    std::atomic<std::int64_t> version{0};  // Of the newest copy; 0 for none.
    std::atomic<std::int64_t> uses{0};     // Of single parts, since the last attempt at a copy.
    std::atomic<int> backoffs{0};
  };

  static std::size_t bytes() { return sizeof(Counts); }

  std::unique_ptr<Counts> counts = std::make_unique<Counts>();
};

std::vector<PartRun> PartRun::Group(std::span<const SmallPart> parts, const CoalescingRule& rule) {
  const auto window = [&](const SmallPart& part) {
    return part.rows.begin.value / rule.window_rows;
  };
  std::vector<PartRun> runs;
  while (!parts.empty()) {
    std::vector<SmallPart> run(parts.begin(),
                               std::ranges::upper_bound(parts, window(parts[0]), {}, window));
    parts = parts.subspan(run.size());
    if (run.size() < rule.min_parts) continue;
    CacheOwner prefix;
    for (SmallPart& part : run) {
      prefix = prefix.With(part.id).With(part.rows.begin.value).With(part.rows.end.value);
      part.id = prefix;
    }
    const std::int64_t uses = std::min<std::int64_t>(2 * std::ssize(run), rule.uses_per_copy);
    runs.push_back({std::make_shared<const std::vector<SmallPart>>(std::move(run)), uses});
  }
  return runs;
}

std::span<const PartRun> PartRun::RunsIn(std::span<const PartRun> runs, RowRange rows) {
  if (rows.empty()) return {};
  using std::ranges::partition_point;
  return {partition_point(runs, [&](const PartRun& r) { return r.rows().end <= rows.begin; }),
          partition_point(runs, [&](const PartRun& r) { return r.rows().begin < rows.end; })};
}

std::int64_t PartRun::NewVersion() {
  static std::atomic<std::int64_t> last{0};
  return ++last;
}

std::shared_ptr<const PartRun::State> PartRun::state() const {
  return Cache::Global().GetOrLoad<State>(KeyOf(0), [] { return State(); });
}

RowSet PartRun::StillValid(const RowSet& rows, std::span<const SmallPart> made_for) const {
  const auto common = std::views::iota(std::size_t{0}, std::min(parts().size(), made_for.size()));
  const auto same = [&](std::size_t i) { return parts()[i].id == made_for[i].id; };
  if (common.size() == made_for.size() && same(common.back())) return rows;
  const auto count = std::ranges::partition_point(common, same) - common.begin();
  return rows.Within({made_for[0].rows.begin, made_for[count - 1].rows.end});
}

PartRun::Turn PartRun::TakeTurn() const {
  const auto held = state();
  State::Counts& counts = *held->counts;
  const std::int64_t enough = uses_per_copy_ << std::min<int>(counts.backoffs, kMaxBackoffs);
  // Of the threads that find a copy due, one makes it and the others go on without.
  return {counts.version, counts.uses >= enough && counts.uses.exchange(0) >= enough};
}

void PartRun::AddUses(std::int64_t count) const {
  if (count > 0) state()->counts->uses += count;
}

void PartRun::NoteAttempt(bool had_copy, bool made_one) const {
  const auto held = state();
  State::Counts& counts = *held->counts;
  const bool was_evicted = !had_copy && counts.version != 0;
  counts.backoffs = was_evicted || !made_one ? std::min(counts.backoffs + 1, kMaxBackoffs) : 0;
}

void PartRun::Publish(std::int64_t version) const { state()->counts->version = version; }

bool HasRoomForCopies(double bytes) {
  return bytes <= kCacheShareOfCopies * static_cast<double>(Cache::Global().capacity());
}

}  // namespace lakesift
