#include "filter/allow_list.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include "filter/filter_checks.h"
#include "filter/filter_column.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

// A node of the predicate, with its children in the order in which they run.
struct Step {
  const Predicate* predicate = nullptr;
  std::shared_ptr<const FilterColumn> column;  // Null except for a test of a stored column.
  ConjunctReport* report = nullptr;            // Of the conjunct that it is part of, if wanted.
  std::uint64_t test_number = 0;
  std::vector<Step> children;
  bool scans = false;  // Whether it expects to read a column.
  double cost = 0;
};

// The rows still to check. They are the caller's set until the first change, which saves a copy.
class RemainingRows {
 public:
  explicit RemainingRows(const RowSet& rows) : rows_(&rows) {}
  RemainingRows(const RemainingRows&) = delete;
  RemainingRows& operator=(const RemainingRows&) = delete;

  const RowSet& rows() const { return *rows_; }
  bool empty() const { return rows_->empty(); }

  void Replace(RowSet rows) {
    owned_ = std::move(rows);
    rows_ = &owned_;
  }
  void Remove(const RowSet& rows) {
    if (rows.empty()) return;
    if (rows_ != &owned_) Replace(*rows_);
    owned_ -= rows;
  }
  RowSet Take() { return rows_ == &owned_ ? std::exchange(owned_, {}) : RowSet(*rows_); }

 private:
  const RowSet* rows_;
  RowSet owned_;
};

void AddOnce(std::vector<std::string>& list, std::string_view item) {
  if (std::ranges::find(list, item) == list.end()) list.emplace_back(item);
}

void NoteMethod(const Step& step, std::string_view method) {
  if (step.report != nullptr) AddOnce(step.report->methods, method);
}

void AddReason(ConjunctReport& report, std::string_view reason) {
  if (report.reason.find(reason) != std::string::npos) return;
  if (!report.reason.empty()) report.reason += "; ";
  report.reason += reason;
}

void NoteStatistics(const Step& step) {
  NoteMethod(step, step.column->is_partition_key ? "partition" : "statistics");
}

// One evaluation of a predicate. With a null context it is a dry run for PredictFilter, which reads
// nothing and returns the rows that may pass.
class FilterRun {
 public:
  FilterRun(const TableSnapshot& snapshot, ScalarIndexUse index_use, Context* context,
            FilterReport* report, std::span<const IndexAnswer> answers = {})
      : snapshot_(snapshot),
        index_use_(index_use),
        context_(context),
        report_(report),
        answers_(answers) {}

  RowSet Run(const Predicate& predicate, const RowSet& candidates) {
    const bool conjunction = predicate.kind == Predicate::Kind::kAnd;
    if (report_ != nullptr) {
      *report_ = {};
      for (const Predicate& conjunct :
           conjunction ? std::span(predicate.children) : std::span(&predicate, 1)) {
        report_->conjuncts.push_back({.sql = ToSql(conjunct)});
      }
    }
    const bool one_conjunct = report_ != nullptr && !conjunction;
    return Evaluate(MakeStep(predicate, one_conjunct ? report_->conjuncts.data() : nullptr),
                    candidates);
  }

 private:
  Step MakeStep(const Predicate& predicate, ConjunctReport* report) {
    Step step{.predicate = &predicate, .report = report};
    if (predicate.kind == Predicate::Kind::kTest) {
      step.test_number = tests_planned_++;
      if (predicate.test->field.id != kRowIdFieldId) AttachColumn(step);
      return step;
    }
    const bool children_are_conjuncts = report_ != nullptr && report == nullptr;
    step.children.reserve(predicate.children.size());
    for (std::size_t i = 0; i < predicate.children.size(); ++i) {
      Step& child = step.children.emplace_back(MakeStep(
          predicate.children[i], children_are_conjuncts ? &report_->conjuncts[i] : report));
      if (child.column) EstimateTest(child);
      step.scans = step.scans || child.scans;
      step.cost += child.cost;
    }
    std::ranges::sort(step.children, {},
                      [](const Step& s) { return std::tuple(s.scans, s.cost, s.predicate); });
    return step;
  }

  void AttachColumn(Step& step) {
    step.column = FilterColumn::Of(snapshot_, step.predicate->test->field,
                                   index_use_ != ScalarIndexUse::kNever);
    if (report_ == nullptr) return;
    for (const std::string& note : step.column->set_aside) NoteSetAside(step, note);
  }

  void NoteSetAside(const Step& step, std::string_view note) {
    AddOnce(report_->indexes_set_aside, note);
    AddReason(*step.report, "an index is set aside");
  }

  // Sets the step's cost, as if every stored row were a candidate.
  void EstimateTest(Step& step) const {
    if (step.column->is_partition_key) return;
    const ColumnTest& test = *step.predicate->test;
    const std::int64_t stored = snapshot_.stored_rows().size();
    std::int64_t unindexed = stored;
    for (const FreshShard& fresh : step.column->shards) {
      if (unindexed <= 0) break;
      const std::int64_t rows = fresh.fresh_rows.size();
      const IndexChoice choice =
          ChooseIndex(snapshot_.schema(), *step.column, fresh.shard, test, rows, index_use_);
      if (!choice.uses_index()) continue;
      step.cost += choice.cost;
      unindexed -= rows;
    }
    if (unindexed > 0) step.cost += Weigh(EstimateScan(*step.column, test, unindexed, unindexed));
    step.scans = unindexed == stored;
  }

  RowSet Evaluate(const Step& step, const RowSet& candidates) {
    if (candidates.empty()) return {};
    if (context_ != nullptr) context_->CheckCancelled();
    if (step.predicate->kind == Predicate::Kind::kAnd) return EvaluateAnd(step, candidates);
    if (step.predicate->kind == Predicate::Kind::kOr) return EvaluateOr(step, candidates);
    if (step.column) return EvaluateTest(step, candidates);
    NoteMethod(step, "row id");
    return CheckRowIds(std::get<ValueSet>(step.predicate->test->test), candidates);
  }

  RowSet EvaluateAnd(const Step& step, const RowSet& candidates) {
    RemainingRows left(candidates);
    // Statistics cost no read, so every conjunct prunes by them before any conjunct reads.
    for (const Step& child : step.children) {
      if (!child.column) continue;
      const SettledRows settled = CheckStatistics(snapshot_, *child.predicate->test, left.rows());
      if (!settled.failing.empty()) NoteStatistics(child);
      left.Remove(settled.failing);
    }
    for (const Step& child : step.children) left.Replace(Evaluate(child, left.rows()));
    return left.Take();
  }

  RowSet EvaluateOr(const Step& step, const RowSet& candidates) {
    RemainingRows left(candidates);
    RowSet passing;
    for (const Step& child : step.children) {
      RowSet rows = Evaluate(child, left.rows());
      if (context_ != nullptr && &child != &step.children.back()) left.Remove(rows);
      passing |= std::move(rows);
    }
    return passing;
  }

  RowSet EvaluateTest(const Step& step, const RowSet& candidates) {
    const ColumnTest& test = *step.predicate->test;
    RemainingRows left(candidates);
    const SettledRows settled = CheckStatistics(snapshot_, test, candidates);
    if (!settled.empty()) NoteStatistics(step);
    RowSet passing = settled.passing & candidates;
    left.Remove(settled.passing);
    left.Remove(settled.failing);

    for (const IndexAnswer& answer : answers_) {
      if (answer.test != step.test_number || left.empty()) continue;
      NoteMethod(step, answer.method);
      passing |= answer.passing & left.rows();
      left.Remove(answer.settled);
    }
    // Shards of one kind do not overlap, so they can be asked at once.
    for (std::span<const FreshShard> shards = step.column->shards;
         !shards.empty() && !left.empty();) {
      const auto others = std::ranges::find_if(shards, [&](const FreshShard& fresh) {
        return fresh.shard.kind() != shards[0].shard.kind();
      });
      passing |= AskIndexes(step, {shards.begin(), others}, left);
      shards = {others, shards.end()};
    }
    if (left.empty()) return passing;
    NoteMethod(step, "column scan");
    passing |= context_ == nullptr
                   ? left.Take()
                   : CheckValues(snapshot_, *step.column, test, left.rows(), *context_);
    return passing;
  }

  // Returns the candidates that pass by the shards, and removes all that they settle from `left`.
  RowSet AskIndexes(const Step& step, std::span<const FreshShard> shards, RemainingRows& left) {
    struct Question {
      const FreshShard* fresh;
      std::int64_t candidates;
      IndexChoice choice;
      std::optional<RowSet> rows;
    };
    const ColumnTest& test = *step.predicate->test;
    std::vector<Question> questions;
    double cost = 0;
    for (const FreshShard& fresh : shards) {
      std::int64_t count = left.rows().CountIn(fresh.shard.rows());
      if (count > 0 && !fresh.all_fresh) count = (left.rows() & fresh.fresh_rows).size();
      if (count == 0) continue;
      const IndexChoice choice =
          ChooseIndex(snapshot_.schema(), *step.column, fresh.shard, test, count, index_use_);
      cost += choice.uses_index() ? choice.cost : 0;
      questions.push_back({&fresh, count, choice, {}});
    }
    const std::size_t per_thread = cost < kMinParallelNanos ? questions.size() + 1 : 1;
    ParallelForEach(questions.size(), per_thread, [&](std::size_t i) {
      auto& [fresh, candidates, choice, rows] = questions[i];
      if (!choice.uses_index()) return;
      rows = context_ == nullptr ? fresh->fresh_rows : fresh->shard.Lookup(test, *context_);
      if (rows && candidates < fresh->shard.rows().size()) *rows &= left.rows();
      if (rows && !fresh->all_fresh) *rows &= fresh->fresh_rows;
    });

    RowSet passing;
    std::int64_t unsettled = left.rows().size();
    for (Question& question : questions) {
      if (report_ != nullptr)
        NoteChoice(step, question.fresh->shard, question.choice, question.rows.has_value());
      if (!question.rows) continue;
      unsettled -= question.candidates;
      passing |= std::move(*question.rows);
    }
    // If the counts show that no row is left, nothing need be subtracted. Shards that overlap,
    // which Paimon forbids, would count a row twice.
    const bool overlap =
        std::ranges::adjacent_find(shards, [](const FreshShard& a, const FreshShard& b) {
          return a.shard.rows().end > b.shard.rows().begin;
        }) != shards.end();
    if (unsettled == 0 && !overlap) left.Replace({});
    for (const Question& question : questions) {
      if (question.rows && !left.empty()) left.Remove(question.fresh->fresh_rows);
    }
    return passing;
  }

  void NoteChoice(const Step& step, const ScalarShard& shard, const IndexChoice& choice,
                  bool answered) {
    if (answered) NoteMethod(step, ScalarIndexKindName(shard.kind()));
    if (answered || !choice.uses_index()) return AddReason(*step.report, choice.Explain());
    for (const ScalarIndexFile& index : shard.files()) {
      if (const auto reason = SetAsideReason(index)) {
        NoteSetAside(step, SetAsideNote(index.file, *reason));
      }
    }
  }

  const TableSnapshot& snapshot_;
  ScalarIndexUse index_use_;
  Context* context_;
  FilterReport* report_;
  std::span<const IndexAnswer> answers_;
  std::uint64_t tests_planned_ = 0;
};

}  // namespace

RowSet EvaluateFilter(const TableSnapshot& snapshot, const Predicate& predicate,
                      const RowSet& within, ScalarIndexUse index_use, Context& context,
                      FilterReport* report, std::span<const IndexAnswer> answers) {
  const RowSet& stored = snapshot.stored_rows();
  FilterRun run(snapshot, index_use, &context, report, answers);
  // Most calls pass the stored rows themselves, and are spared the intersection.
  RowSet rows =
      &within == &stored ? run.Run(predicate, stored) : run.Run(predicate, within & stored);
  if (!rows.empty()) rows -= snapshot.DeletedRows(rows, context);
  return rows;
}

FilterReport PredictFilter(const TableSnapshot& snapshot, const Predicate& predicate,
                           ScalarIndexUse index_use) {
  FilterReport report;
  FilterRun(snapshot, index_use, nullptr, &report).Run(predicate, snapshot.stored_rows());
  return report;
}

void MergeFilterReport(const FilterReport& part, FilterReport& all) {
  for (const std::string& note : part.indexes_set_aside) AddOnce(all.indexes_set_aside, note);
  for (std::size_t i = 0; i < part.conjuncts.size(); ++i) {
    const ConjunctReport& conjunct = part.conjuncts[i];
    if (i == all.conjuncts.size()) all.conjuncts.push_back(conjunct);
    for (const std::string& method : conjunct.methods) AddOnce(all.conjuncts[i].methods, method);
    AddReason(all.conjuncts[i], conjunct.reason);
  }
}

}  // namespace lakesift
