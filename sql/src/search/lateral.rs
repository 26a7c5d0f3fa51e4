//! Turns a lateral join into a search whose input is the join's left side.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, JoinType, Result, TableReference, plan_err};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Filter, Join, LogicalPlan, Projection};

use super::columns::{as_exprs, refers_to, resolve_outer, substitute};
use super::node::{Inputs, VectorSearch};

/// Whether `plan` is a search whose query comes from `left`.
fn searches_for(plan: &LogicalPlan, left: &DFSchema) -> bool {
    let queries = VectorSearch::open(plan).and_then(|search| search.inputs.queries.as_ref());
    queries.is_some_and(|queries| refers_to(&queries.all_out_ref_exprs(), left))
}

/// The plan to put in the join's place, if it joins a search to its queries.
pub fn rewrite(join: &Join) -> Result<Option<LogicalPlan>> {
    let left = join.left.schema();
    if !join.right.exists(|plan| Ok(searches_for(plan, left)))? {
        return Ok(None);
    }
    if join.join_type != JoinType::Inner {
        let kind = join.join_type.to_string().to_uppercase();
        return plan_err!(
            "vector_search does not support {kind} JOIN LATERAL; use CROSS JOIN LATERAL"
        );
    }
    let (plan, right) = lift(&join.right, &join.left)?;
    let right =
        right.into_iter().zip(join.right.schema().columns()).map(|(expr, column)| match expr {
            Expr::Column(same) if same == column => Expr::Column(same),
            _ => expr.alias_qualified(column.relation, column.name),
        });
    let columns = as_exprs(left).into_iter().chain(right).collect();
    let plan = LogicalPlan::Projection(Projection::try_new(columns, plan.into())?);
    let keys = join.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
    Ok(Some(match conjunction(keys.chain(join.filter.clone())) {
        Some(condition) => LogicalPlan::Filter(Filter::try_new(condition, plan.into())?),
        None => plan,
    }))
}

/// A plan with the columns of `left`, and the columns of `right` as expressions over it.
fn lift(right: &LogicalPlan, left: &LogicalPlan) -> Result<(LogicalPlan, Vec<Expr>)> {
    let over = |expr: &Expr, input: &LogicalPlan, (plan, columns): &(LogicalPlan, Vec<Expr>)| {
        let expr = substitute(expr.clone().unalias(), input.schema(), columns, plan.schema())?;
        resolve_outer(expr, left.schema())
    };
    match right {
        LogicalPlan::SubqueryAlias(alias) => lift(&alias.input, left),
        LogicalPlan::Subquery(subquery) => lift(&subquery.subquery, left),
        LogicalPlan::Projection(projection) if !projection.expr.iter().any(Expr::is_volatile) => {
            let lifted = lift(&projection.input, left)?;
            let columns = projection.expr.iter().map(|expr| over(expr, &projection.input, &lifted));
            let columns = columns.collect::<Result<_>>()?;
            Ok((lifted.0, columns))
        }
        LogicalPlan::Filter(filter) => {
            let lifted = lift(&filter.input, left)?;
            let predicate = over(&filter.predicate, &filter.input, &lifted)?;
            Ok((LogicalPlan::Filter(Filter::try_new(predicate, lifted.0.into())?), lifted.1))
        }
        LogicalPlan::Join(_) => plan_err!(
            "vector_search must be the whole right side of its lateral join; move other tables \
             out of its subquery, and join those on its left by CROSS JOIN, not by a comma"
        ),
        _ => match VectorSearch::open(right).map(|search| (search, &search.inputs.queries)) {
            Some((search, Some(LogicalPlan::Projection(query)))) if query.expr.len() == 1 => {
                bind(search, &query.expr[0], left)
            }
            _ => plan_err!(
                "a lateral subquery around vector_search can only select and filter; \
                 move this outside it: {}",
                right.display()
            ),
        },
    }
}

fn bind(
    search: &VectorSearch,
    query: &Expr,
    left: &LogicalPlan,
) -> Result<(LogicalPlan, Vec<Expr>)> {
    let mut columns = as_exprs(left.schema());
    columns.push(resolve_outer(query.clone(), left.schema())?);
    let queries = LogicalPlan::Projection(Projection::try_new(columns, left.clone().into())?);

    // An alias inside a subquery may repeat one of the left side.
    let qualifier = search.inputs.target.schema().qualified_field(0).0;
    let mut name = qualifier.map_or("", TableReference::table).to_owned();
    while left.schema().iter().any(|(other, _)| other.is_some_and(|other| other.table() == name)) {
        name.push('_');
    }
    let target = VectorSearch::target(&search.spec.version, TableReference::bare(name))?;
    let columns = as_exprs(target.schema());
    let inputs = Inputs { queries: Some(queries), target, row_ids: None };
    Ok((VectorSearch::plan(search.spec.clone(), inputs)?, columns))
}
