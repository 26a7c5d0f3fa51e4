//! Keeps a statement within the stack, since DataFusion and its parser recurse over it.

use std::panic::resume_unwind;
use std::thread;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::LogicalPlan;

/// The most levels of an expression, or of set operations.
pub const MAX_DEPTH: usize = 256;
/// The most joins and CTEs of a statement. A plan of more could not even be dropped.
pub const MAX_RELATIONS: usize = 5_000;
/// The most levels of a plan, with the views that it uses.
pub const MAX_PLAN_DEPTH: usize = 1_000;

/// Any stack can drop the tree of a text this short.
const SHORT_TEXT_BYTES: usize = 32 << 10;
const PARSER_STACK_BYTES: usize = 16 << 20;
/// As in `1+1+1`, two bytes can add a level to the tree. The stack is only reserved, not used.
const STACK_BYTES_PER_TEXT_BYTE: usize = 128;

/// Runs `parse` on a stack that can drop the deepest tree of `text`, as happens after an error.
pub fn with_stack_for<T: Send>(text: &str, parse: impl FnOnce() -> Result<T> + Send) -> Result<T> {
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
    fn check(plan: &LogicalPlan, depth: usize) -> Result<TreeNodeRecursion> {
        if depth > MAX_PLAN_DEPTH {
            return plan_err!(
                "joins, subqueries, CTEs and views make a plan of more than {MAX_PLAN_DEPTH} levels"
            );
        }
        plan.inputs().into_iter().try_for_each(|input| check(input, depth + 1).map(drop))?;
        plan.apply_subqueries(|subquery| check(subquery, depth + 1))
    }
    check(plan, 1).map(drop)
}
