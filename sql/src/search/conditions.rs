//! Types the literals and bundles the long conditions of a plan's node, before pushdown and
//! DataFusion's type coercion.

use std::collections::BTreeSet;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result, plan_err};
use datafusion::logical_expr::utils::{grouping_set_to_exprlist, split_conjunction};
use datafusion::logical_expr::{Aggregate, BinaryExpr, Expr, LogicalPlan, Operator, Projection};

use super::columns::{as_exprs, is_unsettled, subquery_of};
use crate::limits::MAX_CONJUNCTS;
use crate::literals::{align, is_test};
use crate::scope::{groups_by_sets, rewrite_expressions};

/// A condition with more tests is bundled. DataFusion splits a condition into conjuncts and chains
/// them again, which takes quadratic time and a stack frame for each.
const MAX_TESTS: usize = 256;
/// A smaller group is not bundled: it may hold a join's keys, which DataFusion must see.
const LEAST_BUNDLED: usize = 16;

/// `zone` is the session's time zone.
pub fn prepare(plan: LogicalPlan, zone: Option<&str>) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Aggregate(aggregate) if groups_by_sets(&aggregate) => {
            lower_grouped_tests(aggregate, zone)
        }
        _ => rewrite_expressions(plan, zone, align)?.transform_data(bundle_conditions),
    }
}

/// DataFusion matches the members of grouping sets with one another and with the arguments of
/// `grouping`, so they cannot be rewritten in place. Those that compare become columns of the input.
fn lower_grouped_tests(
    aggregate: Aggregate,
    zone: Option<&str>,
) -> Result<Transformed<LogicalPlan>> {
    let mut tests = Vec::new();
    for member in grouping_set_to_exprlist(&aggregate.group_expr)? {
        if member.exists(|expr| Ok(is_test(expr)))? {
            tests.push(member.clone());
        }
    }
    if tests.is_empty() {
        return rewrite_expressions(LogicalPlan::Aggregate(aggregate), zone, align);
    }
    let name = |test: &Expr| test.schema_name().to_string();
    let mut columns = as_exprs(aggregate.input.schema());
    columns.extend(tests.iter().map(|test| test.clone().unalias().alias(name(test))));
    let input = LogicalPlan::Projection(Projection::try_new(columns, aggregate.input)?);
    let input = rewrite_expressions(input, zone, align)?.data;
    let as_column = |expr: Expr| {
        Ok(if tests.contains(&expr) {
            Transformed::yes(Expr::Column(Column::new_unqualified(name(&expr))))
        } else {
            Transformed::no(expr)
        })
    };
    let lower = |exprs: Vec<Expr>| -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| expr.transform_down(as_column).data()).collect()
    };
    let (groups, calls) = (lower(aggregate.group_expr)?, lower(aggregate.aggr_expr)?);
    let lowered = LogicalPlan::Aggregate(Aggregate::try_new(input.into(), groups, calls)?);
    rewrite_expressions(lowered, zone, align).data().map(Transformed::yes)
}

pub fn bundle_conditions(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) => plan.map_expressions(bundle),
        _ => Ok(Transformed::no(plan)),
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
        check_conjuncts(groups.len())?;
    }
    let groups = groups.iter().map(|(_, group)| all_of(group));
    let groups: Vec<_> = groups
        .map(|group| if count_tests(&group) < LEAST_BUNDLED { group } else { group.is_true() })
        .collect();
    let bundled = all_of(&groups.iter().collect::<Vec<_>>());
    check_conjuncts(split_conjunction(&bundled).len())?;
    Ok(Transformed::yes(bundled))
}

fn check_conjuncts(count: usize) -> Result<()> {
    if count > MAX_CONJUNCTS {
        return plan_err!(
            "a condition has more than {MAX_CONJUNCTS} conjuncts over different columns"
        );
    }
    Ok(())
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
