#include "filter/allow_list.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include "base/row_ranges.h"
#include "expr/predicate_template.h"
#include "filter/expression_scan.h"
#include "filter/filter_checks.h"
#include "filter/filter_column.h"
#include "filter/small_shards.h"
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
  bool has_expression = false;
};

// Cheap steps run first. Those with an expression run last and as written: see HasExpression.
auto OrderOf(const Step& step) {
  return step.has_expression ? std::tuple(true, true, 0.0, step.predicate)
                             : std::tuple(false, step.scans, step.cost, step.predicate);
}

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

void NoteStatistics(const Step& step, const RowSet& settled, const RowSet& candidates) {
  if (step.report == nullptr || (settled & candidates).empty()) return;
  NoteMethod(step, step.column->is_partition_key ? "partition" : "statistics");
}

// Returns the candidates that pass by statistics, and removes all that those settle from `left`.
RowSet ApplyStatistics(const Step& step, const SettledRows& settled, RemainingRows& left) {
  NoteStatistics(step, settled.passing, left.rows());
  NoteStatistics(step, settled.failing, left.rows());
  RowSet passing = settled.passing & left.rows();
  left.Remove(settled.passing);
  left.Remove(settled.failing);
  return passing;
}

// A shard to look up, for this many candidates.
struct Question {
  const FreshShard* fresh;
  std::int64_t candidates;
  IndexChoice choice;
  std::optional<RowSet> rows;
};

using MergedCopies = std::vector<PartRun::Copy<MergedShards>>;

std::int64_t CountFresh(const FreshShard& fresh, const RowSet& candidates) {
  const std::int64_t count = candidates.CountIn(fresh.shard.rows());
  return count > 0 && !fresh.all_fresh ? (candidates & fresh.fresh_rows).size() : count;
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
      for (const Predicate& conjunct : ConjunctsOf(predicate)) {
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
    step.has_expression = predicate.kind == Predicate::Kind::kExpression;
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
      step.has_expression = step.has_expression || child.has_expression;
    }
    std::ranges::sort(step.children, {}, OrderOf);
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
    const auto add = [&](const IndexChoice& choice, std::int64_t rows) {
      if (!choice.uses_index() || unindexed <= 0) return;
      step.cost += choice.cost;
      unindexed -= rows;
    };
    for (const ShardsOfKind& kind : step.column->kinds) {
      if (unindexed <= 0) break;
      for (const PartRun& run : kind.runs)
        add(ChooseForRun(step, run), kind.fresh_in_runs.CountIn(run.rows()));
      for (const std::size_t position : kind.others) {
        const FreshShard& fresh = step.column->shards[position];
        const std::int64_t rows = fresh.fresh_rows.size();
        add(ChooseIndex(snapshot_.schema(), *step.column, fresh.shard, test, rows, index_use_),
            rows);
      }
    }
    if (unindexed > 0) step.cost += Weigh(EstimateScan(*step.column, test, unindexed, unindexed));
    step.scans = unindexed == stored;
  }

  IndexChoice ChooseForRun(const Step& step, const PartRun& run) const {
    return ChooseIndexForRun(snapshot_.schema(), *step.column, run, *step.predicate->test,
                             index_use_);
  }

  // `settled`, if given, is what statistics say of the step's test for these candidates or more.
  RowSet Evaluate(const Step& step, const RowSet& candidates,
                  const SettledRows* settled = nullptr) {
    if (candidates.empty()) return {};
    if (context_ != nullptr) context_->CheckCancelled();
    if (step.predicate->kind == Predicate::Kind::kAnd) return EvaluateAnd(step, candidates);
    if (step.predicate->kind == Predicate::Kind::kOr) return EvaluateOr(step, candidates);
    if (step.column) return EvaluateTest(step, candidates, settled);
    if (step.predicate->expression) {
      NoteMethod(step, "expression");
      if (context_ == nullptr) return candidates;
      return CheckExpression(snapshot_, *step.predicate->expression, candidates, *context_);
    }
    NoteMethod(step, "row id");
    return CheckRowIds(std::get<ValueSet>(step.predicate->test->test), candidates);
  }

  RowSet EvaluateAnd(const Step& step, const RowSet& candidates) {
    RemainingRows left(candidates);
    // Statistics cost no read, so every conjunct prunes by them before any conjunct reads.
    std::vector<SettledRows> settled(step.children.size());
    for (std::size_t i = 0; i < settled.size(); ++i) {
      const Step& child = step.children[i];
      if (!child.column) continue;
      settled[i] = CheckStatistics(snapshot_, *child.column, *child.predicate->test, left.rows());
      NoteStatistics(child, settled[i].failing, left.rows());
      left.Remove(std::exchange(settled[i].failing, {}));
    }
    for (std::size_t i = 0; i < settled.size(); ++i)
      left.Replace(Evaluate(step.children[i], left.rows(), &settled[i]));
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

  RowSet EvaluateTest(const Step& step, const RowSet& candidates, const SettledRows* settled) {
    const ColumnTest& test = *step.predicate->test;
    const FilterColumn& column = *step.column;
    RemainingRows left(candidates);
    RowSet passing;
    // Merged shards come first: they read nothing either, and cost less than their files'
    // statistics.
    std::vector<MergedCopies> merged(column.kinds.size());
    for (std::size_t i = 0; i < merged.size(); ++i)
      passing |= AskMergedShards(step, column.kinds[i], merged[i], left);
    if (left.empty()) return passing;
    passing |=
        settled != nullptr
            ? ApplyStatistics(step, *settled, left)
            : ApplyStatistics(step, CheckStatistics(snapshot_, column, test, left.rows()), left);

    for (const IndexAnswer& answer : answers_) {
      if (answer.test != step.test_number || left.empty()) continue;
      NoteMethod(step, answer.method);
      passing |= answer.passing & left.rows();
      left.Remove(answer.settled);
    }
    // Shards of one kind do not overlap, so they can be asked at once.
    for (std::size_t i = 0; i < merged.size() && !left.empty(); ++i)
      passing |= AskIndexes(step, column.kinds[i], merged[i], left);
    if (left.empty()) return passing;
    NoteMethod(step, "column scan");
    passing |= context_ == nullptr
                   ? left.Take()
                   : CheckValues(snapshot_, *step.column, test, left.rows(), *context_);
    return passing;
  }

  // Like AskIndexes, for the shards that are merged. Sets `copies` to what the cache has.
  RowSet AskMergedShards(const Step& step, const ShardsOfKind& kind, MergedCopies& copies,
                         RemainingRows& left) {
    if (context_ == nullptr || kind.runs.empty()) return {};
    copies = MergedShardsFor(*step.column, kind, left.rows(), *context_);
    RowSet passing;
    RowSet settled;
    for (const auto& copy : copies) {
      if (copy.content == nullptr) continue;
      const IndexChoice choice = ChooseForRun(step, *copy.run);
      if (!choice.uses_index()) continue;
      context_->CheckCancelled();
      context_->counters.scalar_index_files += 1;
      const RowSet fresh = copy.rows & kind.fresh_in_runs;
      passing |= copy.content->Lookup(*step.predicate->test) & fresh;
      settled |= fresh;
      NoteMethod(step, ScalarIndexKindName(choice.kind));
      if (report_ != nullptr) AddReason(*step.report, choice.Explain());
    }
    passing &= left.rows();
    left.Remove(settled);
    return passing;
  }

  // For the shards that hold a candidate. Those of a run that is better scanned are left out.
  std::vector<Question> QuestionsFor(const Step& step, const ShardsOfKind& kind,
                                     const MergedCopies& copies, const RowSet& candidates) {
    const FilterColumn& column = *step.column;
    std::vector<Question> questions;
    for (const std::size_t position : kind.others) {
      const FreshShard& fresh = column.shards[position];
      const std::int64_t count = CountFresh(fresh, candidates);
      if (count == 0) continue;
      questions.push_back({&fresh, count,
                           ChooseIndex(snapshot_.schema(), column, fresh.shard,
                                       *step.predicate->test, count, index_use_)});
    }
    if (kind.runs.empty()) return questions;
    const RowSet indexed = candidates & kind.fresh_in_runs;
    for (const PartRun& run : kind.runs) {
      if (!indexed.Intersects(run.rows())) continue;
      IndexChoice choice = ChooseForRun(step, run);
      if (!choice.uses_index()) {
        if (report_ != nullptr) AddReason(*step.report, choice.Explain());
        continue;
      }
      choice.cost /= static_cast<double>(run.parts().size());
      const auto before = std::ssize(questions);
      ForEachHolding(run.parts(), indexed, [&](const SmallPart& part) {
        questions.push_back({&column.shards[part.position], indexed.CountIn(part.rows), choice});
      });
      const auto copy = std::ranges::find(copies, &run, &MergedCopies::value_type::run);
      if (copy != copies.end()) copy->NoteSingleUses(std::ssize(questions) - before);
    }
    return questions;
  }

  // Returns the candidates that pass by the shards, and removes all that they settle from `left`.
  RowSet AskIndexes(const Step& step, const ShardsOfKind& kind, const MergedCopies& copies,
                    RemainingRows& left) {
    const ColumnTest& test = *step.predicate->test;
    std::vector<Question> questions = QuestionsFor(step, kind, copies, left.rows());
    double cost = 0;
    for (const Question& question : questions)
      cost += question.choice.uses_index() ? question.choice.cost : 0;
    const std::size_t per_thread = RunsSerially(snapshot_, cost) ? questions.size() + 1 : 1;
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
    if (unsettled == 0 && !kind.overlap) left.Replace({});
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
  return snapshot.LiveRows(std::move(rows), context);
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
