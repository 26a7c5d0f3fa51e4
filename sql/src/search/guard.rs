//! Holds DataFusion's optimizer back where it would change what a search finds.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::node::SearchNode;
use crate::comparisons::has_nan_rule;
use crate::names::rule::{EXTRACT_LEAF_EXPRESSIONS, PUSH_DOWN_FILTER, PUSH_DOWN_LEAF_PROJECTIONS};
use crate::scan::PaimonTable;

/// One of DataFusion's rules, which is skipped on the plans where it would do harm.
#[derive(Debug)]
pub struct Guarded(pub Arc<dyn OptimizerRule + Send + Sync>);

impl OptimizerRule for Guarded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        // PREPARE runs the optimizer without the analyzer, and is known by having no start time.
        // A search then lacks some of its conjuncts, and a filter lacks the casts that would keep
        // a scan from taking it.
        let is_early =
            config.query_execution_start_time().is_none() && contains(&plan, is_unpinned)?;
        let would_enter_search = match self.name() {
            // It would copy `random() < 0.5` into every input.
            PUSH_DOWN_FILTER => is_filtered_search(&plan),
            // They would add a struct's field to the columns of an input, or misname a join's key.
            EXTRACT_LEAF_EXPRESSIONS | PUSH_DOWN_LEAF_PROJECTIONS => {
                contains(&plan, |plan| SearchNode::of(plan).is_some() || joins_by_floats(plan))?
            }
            _ => false,
        };
        if is_early || would_enter_search {
            return Ok(Transformed::no(plan));
        }
        self.0.rewrite(plan, config)
    }
}

/// Whether this is a scan or search that the analyzer has not yet pinned to a snapshot.
fn is_unpinned(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(scan) => {
            PaimonTable::behind(scan.source.as_ref()).is_some_and(|table| !table.pinned)
        }
        _ => SearchNode::open(plan).is_some(),
    }
}

fn contains(plan: &LogicalPlan, is_sought: fn(&LogicalPlan) -> bool) -> Result<bool> {
    use TreeNodeRecursion::{Continue, Stop};
    Ok(plan.apply_with_subqueries(|plan| Ok(if is_sought(plan) { Stop } else { Continue }))?
        == Stop)
}

fn joins_by_floats(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Join(join) if join.on.iter().any(|(key, _)| has_nan_rule(key)))
}

fn is_filtered_search(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Filter(filter) => is_filtered_search(&filter.input),
        _ => SearchNode::of(plan).is_some(),
    }
}
