//! Makes the tables before a comma part of a lateral search's left side.
//!
//! SQL reads `q, u CROSS JOIN LATERAL ...` as `q, (u CROSS JOIN LATERAL ...)`, which joins the
//! search to `u` alone. That takes the fewest searches, so it stays unless something ties `q` to it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, JoinType, Result, plan_err};
use datafusion::logical_expr::{Expr, Filter, Join, LogicalPlan, LogicalPlanBuilder, Projection};

use super::columns::{as_exprs, refers_to};
use super::lateral::{condition_of, is_joined, is_unjoined, searches_for};
use super::node::{Inputs, SearchNode};
use super::nulls::rejects_padding;

/// Moves the left input of a join up to the search whose call or subquery names its columns.
pub fn regroup(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::Join(join) = &plan
        && join.join_type == JoinType::Inner
        && let LogicalPlan::Join(inner) = &*join.right
        && names_columns(&join.right, join.left.schema(), true)?
        && let Some(moved) = join_first(&join.left, inner, false)?
    {
        return filtered(join, regroup(moved)?.data).map(Transformed::yes);
    }
    Ok(Transformed::no(plan))
}

/// Only a search that stands right after the comma may take its query from `tables`.
fn names_columns(plan: &LogicalPlan, tables: &DFSchema, is_first: bool) -> Result<bool> {
    if let LogicalPlan::Join(join) = plan {
        return Ok(names_columns(&join.left, tables, is_first)?
            || names_columns(&join.right, tables, false)?);
    }
    Ok(refers_to(&plan.all_out_ref_exprs(), tables)
        && plan.exists(|plan| Ok(SearchNode::open(plan).is_some()))?
        && (is_first || !searches_for(plan, tables)?))
}

/// Whether this part of a FROM clause has a lateral search, outside its subqueries and views.
pub fn has_lateral_search(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Join(join) => [&join.right, &join.left]
            .iter()
            .any(|side| is_unjoined(side) || has_lateral_search(side)),
        LogicalPlan::Filter(filter) => has_lateral_search(&filter.input),
        // That of a subquery would stand above this one, which `lateral` made.
        LogicalPlan::Projection(projection) => match &*projection.input {
            LogicalPlan::Filter(filter) => is_joined(&filter.input),
            input => is_joined(input),
        },
        _ => is_joined(plan),
    }
}

pub fn cross(left: &Arc<LogicalPlan>, right: &LogicalPlan) -> Result<Arc<LogicalPlan>> {
    LogicalPlanBuilder::from(left.clone()).cross_join(right.clone())?.build().map(Arc::new)
}

/// The rows of `join` that may pass `conjunct`, with its left input one level nearer to a search.
pub fn move_inward(join: &Join, conjunct: &Expr) -> Result<Option<LogicalPlan>> {
    if join.join_type != JoinType::Inner || !has_lateral_search(&join.right) {
        return Ok(None);
    }
    let tables = &join.left;
    let moved = match &*join.right {
        LogicalPlan::Join(inner) => {
            join_first(tables, inner, rejects_padding(conjunct, inner.left.schema()))?
        }
        LogicalPlan::Filter(filter) => {
            let rows = cross(tables, &filter.input)?;
            Some(LogicalPlan::Filter(Filter::try_new(filter.predicate.clone(), rows)?))
        }
        LogicalPlan::Projection(projection) => Some(select_too(tables, projection)?),
        other => SearchNode::open(other).map_or(Ok(None), |search| search_for(tables, search))?,
    };
    moved.map(|moved| filtered(join, moved)).transpose()
}

fn filtered(by: &Join, rows: LogicalPlan) -> Result<LogicalPlan> {
    match condition_of(by) {
        Some(condition) => Filter::try_new(condition, rows.into()).map(LogicalPlan::Filter),
        None => Ok(rows),
    }
}

/// `tables CROSS JOIN a JOIN b` for `tables, a JOIN b`, if they give the same rows. `needs_a` is
/// whether those in which `a` is padded may be left out.
fn join_first(
    tables: &Arc<LogicalPlan>,
    join: &Join,
    needs_a: bool,
) -> Result<Option<LogicalPlan>> {
    use JoinType::*;
    let kind = match join.join_type {
        Inner | Left | LeftSemi | LeftAnti => join.join_type,
        Right if needs_a => Inner,
        Full if needs_a => Left,
        _ => return Ok(None),
    };
    let Join { left, right, on, filter, join_constraint, null_equality, null_aware, .. } =
        join.clone();
    let left = cross(tables, &left)?;
    let join =
        Join::try_new(left, right, on, filter, kind, join_constraint, null_equality, null_aware);
    Ok(Some(LogicalPlan::Join(join?)))
}

fn search_for(tables: &Arc<LogicalPlan>, search: &SearchNode) -> Result<Option<LogicalPlan>> {
    let Some(LogicalPlan::Projection(queries)) = &search.inputs.queries else {
        return Ok(None);
    };
    let inputs = Inputs { queries: Some(select_too(tables, queries)?), ..search.inputs.clone() };
    SearchNode::plan(search.spec.clone(), inputs).map(Some)
}

fn select_too(tables: &Arc<LogicalPlan>, projection: &Projection) -> Result<LogicalPlan> {
    let (ours, theirs) = (tables.schema(), projection.input.schema());
    let is_taken = |column: &Column| column.relation.is_some() && theirs.has_column(column);
    if let Some(column) = ours.columns().into_iter().find(is_taken) {
        return plan_err!(
            "{column} also names a column of a search in a lateral subquery; \
             give that search another alias"
        );
    }
    let columns = [as_exprs(ours), projection.expr.clone()].concat();
    Projection::try_new(columns, cross(tables, &projection.input)?).map(LogicalPlan::Projection)
}
