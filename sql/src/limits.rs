//! Keeps a statement within the stack, since DataFusion and its parser recurse over it.

use std::panic::resume_unwind;
use std::thread;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::nesting;

/// The most levels of an expression, or of set operations.
pub const MAX_DEPTH: usize = 256;
/// The most joins and CTEs of a statement. A plan of more could not even be dropped.
pub const MAX_RELATIONS: usize = 5_000;
/// The most levels of a plan, with the views that it uses.
pub const MAX_PLAN_DEPTH: usize = 1_000;
/// The most nodes of a plan, in which a CTE or a view counts each time it is used.
const MAX_PLAN_NODES: usize = 1_000_000;
/// The most levels of the expressions of nested SELECTs together, which the optimizer merges.
const MAX_MERGED_DEPTH: usize = 2_000;
/// The most conjuncts of one condition that DataFusion sees apart.
pub const MAX_CONJUNCTS: usize = 1_000;
/// Each member of a CUBE doubles its grouping sets.
pub const MAX_CUBE_MEMBERS: usize = 16;

/// Any stack can drop the tree of a text this short.
const SHORT_TEXT_BYTES: usize = 32 << 10;
const PARSER_STACK_BYTES: usize = 16 << 20;
/// As in `1+1+1`, two bytes can add a level to the tree. The stack is only reserved, not used.
const STACK_BYTES_PER_TEXT_BYTE: usize = 128;

/// Runs `parse` on a stack that can drop the deepest tree of `text`, as happens after an error.
pub fn with_stack_for<T: Send>(text: &str, parse: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    nesting::check(text)?;
    let parse = || parse().map_err(|error| nesting::explain(error, text));
    if text.len() <= SHORT_TEXT_BYTES {
        return parse();
    }
    let parser = thread::Builder::new()
        .stack_size(PARSER_STACK_BYTES + text.len() * STACK_BYTES_PER_TEXT_BYTE);
    thread::scope(|scope| {
        parser.spawn_scoped(scope, parse)?.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

pub fn check_depth(plan: &LogicalPlan) -> Result<()> {
    check(plan, 1, 0, &mut 0).map(drop)
}

fn check(
    plan: &LogicalPlan,
    mut depth: usize,
    mut merged: usize,
    nodes: &mut usize,
) -> Result<TreeNodeRecursion> {
    // The optimizer makes a join of each subquery.
    plan.apply_subqueries(|_| {
        depth += 1;
        Ok(TreeNodeRecursion::Continue)
    })?;
    if depth > MAX_PLAN_DEPTH {
        return plan_err!(
            "joins, subqueries, CTEs and views make a plan of more than {MAX_PLAN_DEPTH} levels"
        );
    }
    if let LogicalPlan::Projection(projection) = plan {
        merged += levels_of_operators(&projection.expr)?;
    }
    if merged > MAX_MERGED_DEPTH {
        return plan_err!(
            "subqueries, CTEs and views nest their expressions more than {MAX_MERGED_DEPTH} levels deep"
        );
    }
    *nodes += 1;
    if *nodes > MAX_PLAN_NODES {
        return plan_err!(
            "with each use of its CTEs and views, a plan has more than {MAX_PLAN_NODES} steps"
        );
    }
    let mut below = |plan: &LogicalPlan| check(plan, depth + 1, merged, nodes);
    plan.inputs().into_iter().try_for_each(|input| below(input).map(drop))?;
    plan.apply_subqueries(below)
}

fn levels_of_operators(exprs: &[Expr]) -> Result<usize> {
    let mut pending: Vec<_> = exprs.iter().map(|expr| (expr, 0)).collect();
    let mut deepest = 0;
    while let Some((expr, above)) = pending.pop() {
        deepest = deepest.max(above);
        expr.apply_children(|child| {
            pending.push((child, above + usize::from(!matches!(expr, Expr::Alias(_)))));
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(deepest)
}
