//! The columns that an expression uses, including those that its subqueries refer to.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, Subquery};

pub fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::Exists(exists) => Some(&exists.subquery),
        Expr::InSubquery(test) => Some(&test.subquery),
        Expr::SetComparison(test) => Some(&test.subquery),
        Expr::ScalarSubquery(subquery) => Some(subquery),
        _ => None,
    }
}

fn subquery_of_mut(expr: &mut Expr) -> Option<&mut Subquery> {
    match expr {
        Expr::Exists(exists) => Some(&mut exists.subquery),
        Expr::InSubquery(test) => Some(&mut test.subquery),
        Expr::SetComparison(test) => Some(&mut test.subquery),
        Expr::ScalarSubquery(subquery) => Some(subquery),
        _ => None,
    }
}

fn outer_column(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::OuterReferenceColumn(_, column) => Some(column),
        _ => None,
    }
}

pub fn columns_of(expr: &Expr) -> Result<Vec<&Column>> {
    let mut columns = Vec::new();
    expr.apply(|expr| {
        columns.extend(expr.try_as_col());
        let outer = subquery_of(expr).into_iter().flat_map(|subquery| &subquery.outer_ref_columns);
        columns.extend(outer.filter_map(outer_column));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(columns)
}

/// Whether it uses some columns, and only those of `schema`.
pub fn is_over(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    let columns = columns_of(expr)?;
    Ok(!columns.is_empty() && columns.into_iter().all(|column| schema.has_column(column)))
}

/// Whether it is volatile or waits for a parameter, in its subqueries too.
pub fn is_unsettled(expr: &Expr) -> Result<bool> {
    expr.exists(|expr| {
        let Some(subquery) = subquery_of(expr) else {
            return Ok(expr.is_volatile_node() || matches!(expr, Expr::Placeholder(_)));
        };
        subquery.subquery.exists(|plan| {
            let stop_at =
                |found| if found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue };
            Ok(plan.apply_expressions(|expr| is_unsettled(expr).map(stop_at))?
                == TreeNodeRecursion::Stop)
        })
    })
}

/// Replaces each column of `from` by the expression in its place in `by`, which is over `to`.
pub fn substitute(expr: Expr, from: &DFSchema, by: &[Expr], to: &DFSchema) -> Result<Expr> {
    let replacement =
        |column: &Column| from.maybe_index_of_column(column).map(|i| by[i].clone().unalias());
    let in_subquery = |expr: Expr| {
        let Some(new) = outer_column(&expr).and_then(replacement) else {
            return Ok(Transformed::no(expr));
        };
        let new = new.transform_up(|expr| match expr {
            Expr::Column(column) => {
                let field = to.qualified_field_from_column(&column)?.1.clone();
                Ok(Transformed::yes(Expr::OuterReferenceColumn(field, column)))
            }
            _ => Ok(Transformed::no(expr)),
        });
        new.data().map(Transformed::yes)
    };
    expr.transform_up(|mut expr| {
        if let Some(new) = expr.try_as_col().and_then(replacement) {
            return Ok(Transformed::yes(new));
        }
        let Some(subquery) =
            subquery_of_mut(&mut expr).filter(|query| !query.outer_ref_columns.is_empty())
        else {
            return Ok(Transformed::no(expr));
        };
        let plan = subquery.subquery.as_ref().clone().transform_up(|plan| {
            let names = NamePreserver::new(&plan);
            plan.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr.transform_up(in_subquery)?.update_data(|expr| name.restore(expr)))
            })
        });
        subquery.subquery = Arc::new(plan?.data);
        subquery.outer_ref_columns = subquery.subquery.all_out_ref_exprs();
        Ok(Transformed::yes(expr))
    })
    .data()
}

pub fn as_exprs(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

/// For two schemas with the same columns under other names.
pub fn rename(expr: Expr, from: &DFSchema, to: &DFSchema) -> Result<Expr> {
    substitute(expr, from, &as_exprs(to), to)
}

/// Makes the outer references to `schema` plain columns.
pub fn resolve_outer(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    expr.transform_up(|expr| match expr {
        Expr::OuterReferenceColumn(_, column) if schema.has_column(&column) => {
            Ok(Transformed::yes(Expr::Column(column)))
        }
        _ => Ok(Transformed::no(expr)),
    })
    .data()
}

pub fn refers_to(outer_references: &[Expr], schema: &DFSchema) -> bool {
    outer_references.iter().filter_map(outer_column).any(|column| schema.has_column(column))
}
