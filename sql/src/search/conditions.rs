//! Types the literals and bundles the long conditions of a plan's node, before pushdown and
//! DataFusion's type coercion.

use std::collections::BTreeSet;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{merge_schema, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use super::columns::{is_unsettled, subquery_of};
use super::node::{SCORE, VectorSearch};
use crate::literals::align;
use crate::names::function::GROUPING;
use crate::scan::PaimonTable;

/// A condition with more tests is bundled. DataFusion splits a condition into conjuncts and chains
/// them again, which takes quadratic time and a stack frame for each.
const MAX_TESTS: usize = 256;
/// A smaller group is not bundled: it may hold a join's keys, which DataFusion must see.
const LEAST_BUNDLED: usize = 16;

pub fn prepare(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let inputs: Vec<_> = plan.inputs().into_iter().cloned().collect();
    let schema = merge_schema(&plan.inputs());
    let is_stored = |column: &Column| inputs.iter().any(|input| is_stored(input, column));
    let is_condition = matches!(plan, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
    let names = NamePreserver::new(&plan);
    plan.map_expressions(|expr| match &expr {
        Expr::Column(_) => Ok(Transformed::no(expr)),
        // DataFusion matches these with one another, and they cannot take an alias.
        Expr::GroupingSet(_) => Ok(Transformed::no(expr)),
        Expr::AggregateFunction(call) if call.func.name() == GROUPING => Ok(Transformed::no(expr)),
        _ if is_condition => align(expr, &schema, &is_stored)?.transform_data(bundle),
        _ => {
            let name = names.save(&expr);
            Ok(align(expr, &schema, &is_stored)?.update_data(|expr| name.restore(expr)))
        }
    })
}

/// Whether `plan` has the column, and takes it unchanged from a Paimon table.
fn is_stored(plan: &LogicalPlan, column: &Column) -> bool {
    let Some(index) = plan.schema().maybe_index_of_column(column) else {
        return false;
    };
    let mut inputs = plan.inputs().into_iter();
    match plan {
        LogicalPlan::TableScan(scan) => PaimonTable::behind(scan.source.as_ref()).is_some(),
        LogicalPlan::Projection(projection) => {
            let expr = projection.expr[index].clone().unalias_nested().data;
            expr.try_as_col().is_some_and(|column| is_stored(&projection.input, column))
        }
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            inputs.any(|input| is_stored(input, &input.schema().qualified_field(index).into()))
        }
        _ => match VectorSearch::of(plan) {
            Some(search) if search.inputs.target.schema().has_column(column) => {
                column.name != SCORE
            }
            _ => inputs.any(|input| is_stored(input, column)),
        },
    }
}

/// In a long condition, makes the conjuncts over the same columns one `(...) IS TRUE`.
fn bundle(condition: Expr) -> Result<Transformed<Expr>> {
    if count_tests(&condition) <= MAX_TESTS {
        return Ok(Transformed::no(condition));
    }
    let mut groups: Vec<(_, Vec<&Expr>)> = Vec::new();
    for conjunct in split_conjunction(&condition) {
        let kind = (
            conjunct.column_refs().into_iter().collect::<BTreeSet<_>>(),
            is_unsettled(conjunct)?,
            conjunct.contains_outer(),
            // One with a subquery stays alone.
            conjunct.exists(|expr| Ok(subquery_of(expr).is_some()))?.then_some(groups.len()),
        );
        match groups.iter_mut().find(|(other, _)| *other == kind) {
            Some((_, group)) => group.push(conjunct),
            None => groups.push((kind, vec![conjunct])),
        }
    }
    let groups = groups.iter().map(|(_, group)| all_of(group));
    let groups: Vec<_> = groups
        .map(|group| if count_tests(&group) < LEAST_BUNDLED { group } else { group.is_true() })
        .collect();
    Ok(Transformed::yes(all_of(&groups.iter().collect::<Vec<_>>())))
}

fn count_tests(condition: &Expr) -> usize {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And | Operator::Or, right }) => {
            count_tests(left) + count_tests(right)
        }
        Expr::Not(inner) => count_tests(inner),
        _ => 1,
    }
}

/// A balanced tree of one or more conjuncts.
fn all_of(conjuncts: &[&Expr]) -> Expr {
    match conjuncts.split_at(conjuncts.len() / 2) {
        ([], last) => last[0].clone(),
        (left, right) => all_of(left).and(all_of(right)),
    }
}
