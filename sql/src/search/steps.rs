//! What a lateral subquery, or the ON of a left join, does with each query's rows after Top-K.
//!
//! A step takes and gives *numbered* rows: their last column is the position of their query in its
//! batch, and they are in that order.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{
    SortColumn, SortOptions, filter_record_batch, lexsort_to_indices, take_record_batch,
};
use arrow::datatypes::{DataType, UInt32Type};
use datafusion::catalog::Session;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, cast};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;

use super::columns::subquery_of;
use super::node::SearchNode;
use crate::comparisons::compare_as_the_core;
use crate::describe::{self, Facts};
use crate::scope::Scope;

#[derive(Clone, Debug)]
pub enum Step<E> {
    Filter(E),
    /// Each key, whether it ascends, and whether its NULLs come first.
    Sort(Vec<(E, bool, bool)>),
    Limit {
        skip: usize,
        fetch: Option<usize>,
    },
}

pub type Compiled = Step<Arc<dyn PhysicalExpr>>;

impl Step<Expr> {
    pub fn condition(&self) -> Option<&Expr> {
        if let Self::Filter(condition) = self { Some(condition) } else { None }
    }

    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Sort(keys) => keys.iter().map(|key| &key.0).collect(),
            _ => self.condition().into_iter().collect(),
        }
    }

    /// For EXPLAIN, which shows a filter among the other conjuncts.
    pub fn facts(&self) -> Facts {
        match self {
            Self::Filter(_) => Vec::new(),
            Self::Sort(_) => vec![("order_by", describe::as_sql(self.exprs()))],
            Self::Limit { skip, fetch } => {
                let offset = (*skip > 0).then(|| ("offset", skip.to_string()));
                offset.into_iter().chain(fetch.map(|fetch| ("limit", fetch.to_string()))).collect()
            }
        }
    }
}

/// DataFusion's rules have not seen these expressions, so they are coerced and simplified here.
pub fn compile(search: &SearchNode, session: &dyn Session) -> Result<Vec<Compiled>> {
    let steps = &search.spec.lateral.steps;
    if steps.is_empty() {
        return Ok(Vec::new());
    }
    let rows = LogicalPlan::Extension(Extension { node: Arc::new(search.clone()) });
    let context = SimplifyContext::builder()
        .with_schema(rows.schema().clone())
        .with_config_options(session.config().options().clone())
        .with_query_execution_start_time(session.execution_props().query_execution_start_time);
    let (simplifier, scope) = (ExprSimplifier::new(context.build()), Scope::new(&[&rows], None));
    let compile = |expr: Expr| {
        if expr.exists(|expr| Ok(subquery_of(expr).is_some()))? {
            return plan_err!(
                "a subquery cannot be evaluated between Top-K and the LIMIT or the padding of a lateral join; \
                 make it a column of the left side: {}",
                expr.human_display()
            );
        }
        let expr = compare_as_the_core(simplifier.coerce(expr, rows.schema())?, &scope)?.data;
        session.create_physical_expr(simplifier.simplify(expr)?, rows.schema())
    };
    let step = |step: &Step<Expr>| {
        Ok(match step.clone() {
            Step::Filter(condition) => Step::Filter(compile(cast(condition, DataType::Boolean))?),
            Step::Sort(keys) => {
                let keys = keys
                    .into_iter()
                    .map(|(key, ascends, nulls)| Ok((compile(key)?, ascends, nulls)));
                Step::Sort(keys.collect::<Result<_>>()?)
            }
            Step::Limit { skip, fetch } => Step::Limit { skip, fetch },
        })
    };
    steps.iter().map(step).collect()
}

impl Compiled {
    pub fn apply(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let evaluate =
            |expr: &Arc<dyn PhysicalExpr>| expr.evaluate(rows)?.into_array(rows.num_rows());
        match self {
            Self::Filter(condition) => {
                Ok(filter_record_batch(rows, as_boolean_array(&evaluate(condition)?)?)?)
            }
            Self::Sort(keys) => {
                let keys = keys.iter().map(|&(ref key, ascends, nulls_first)| {
                    let options = Some(SortOptions { descending: !ascends, nulls_first });
                    Ok(SortColumn { values: evaluate(key)?, options })
                });
                in_query_order(rows, keys.collect::<Result<_>>()?)
            }
            Self::Limit { skip, fetch } => {
                let kept = *skip..skip.saturating_add(fetch.unwrap_or(usize::MAX));
                let ranks =
                    numbers_of(rows).chunk_by(PartialEq::eq).flat_map(|query| 0..query.len());
                let is_kept =
                    BooleanArray::from(ranks.map(|rank| kept.contains(&rank)).collect::<Vec<_>>());
                Ok(filter_record_batch(rows, &is_kept)?)
            }
        }
    }
}

pub fn numbers_of(rows: &RecordBatch) -> &[u32] {
    rows.column(rows.num_columns() - 1).as_primitive::<UInt32Type>().values()
}

/// Sorts rows by their query and then by `keys`. Equal ones keep their order.
pub fn in_query_order(rows: &RecordBatch, keys: Vec<SortColumn>) -> Result<RecordBatch> {
    if keys.is_empty() && numbers_of(rows).is_sorted() {
        return Ok(rows.clone());
    }
    let ascending = |values: ArrayRef| SortColumn { values, options: None };
    let mut all = vec![ascending(rows.column(rows.num_columns() - 1).clone())];
    all.extend(keys);
    all.push(ascending(Arc::new(UInt32Array::from_iter_values(0..rows.num_rows() as u32))));
    Ok(take_record_batch(rows, &lexsort_to_indices(&all, None)?)?)
}
