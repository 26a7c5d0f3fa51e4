//! Holds DataFusion's optimizer back where it would change what a search finds.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::node::VectorSearch;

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
        // PREPARE, which has no start time, optimizes before a search has all its conjuncts.
        let is_early =
            config.query_execution_start_time().is_none() && contains(&plan, VectorSearch::open)?;
        let would_enter_search = match self.name() {
            // It would copy `random() < 0.5` into every input.
            "push_down_filter" => is_filtered_search(&plan),
            // They would add a struct's field to the columns of an input.
            "extract_leaf_expressions" | "push_down_leaf_projections" => {
                contains(&plan, VectorSearch::of)?
            }
            _ => false,
        };
        if is_early || would_enter_search {
            return Ok(Transformed::no(plan));
        }
        self.0.rewrite(plan, config)
    }
}

fn contains(plan: &LogicalPlan, find: fn(&LogicalPlan) -> Option<&VectorSearch>) -> Result<bool> {
    use TreeNodeRecursion::{Continue, Stop};
    Ok(plan.apply_with_subqueries(|plan| Ok(find(plan).map_or(Continue, |_| Stop)))? == Stop)
}

fn is_filtered_search(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Filter(filter) => is_filtered_search(&filter.input),
        _ => VectorSearch::of(plan).is_some(),
    }
}
