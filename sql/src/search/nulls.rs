//! The NULLs with which an outer join pads a row that has no match.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, when};
use datafusion::optimizer::utils::is_restrict_null_predicate;

use super::call::SCORE;
use crate::names::function::{ARRAY_HAS, STRICT};

/// Whether it is not true when all its columns are NULL.
pub fn rejects_nulls(conjunct: &Expr) -> bool {
    // DataFusion finds out by evaluating, which it cannot do with a subquery or `now()`.
    rejects(conjunct, &|_| true)
        || is_restrict_null_predicate(conjunct.clone(), conjunct.column_refs()).unwrap_or(false)
}

/// Whether it is not true when the columns of `padded` are NULL, whatever the others hold.
pub fn rejects_padding(conjunct: &Expr, padded: &DFSchema) -> bool {
    rejects(conjunct, &|column| padded.has_column(column))
        || (conjunct.column_refs().iter().all(|column| padded.has_column(column))
            && rejects_nulls(conjunct))
}

fn rejects(condition: &Expr, is_null: &dyn Fn(&Column) -> bool) -> bool {
    let is_null_too = |expr: &Expr| gives_null(expr, is_null);
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            rejects(left, is_null) || rejects(right, is_null)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            rejects(left, is_null) && rejects(right, is_null)
        }
        Expr::IsTrue(inner) => rejects(inner, is_null),
        Expr::IsNotNull(inner) | Expr::IsFalse(inner) => is_null_too(inner),
        Expr::Between(test) if !test.negated => {
            [&test.expr, &test.low, &test.high].into_iter().any(|expr| is_null_too(expr))
        }
        Expr::InSubquery(test) => !test.negated && is_null_too(&test.expr),
        Expr::ScalarFunction(call) if call.name() == ARRAY_HAS => call.args.iter().any(is_null_too),
        _ => is_null_too(condition),
    }
}

fn gives_null(expr: &Expr, is_null: &dyn Fn(&Column) -> bool) -> bool {
    let inner = |expr: &Expr| gives_null(expr, is_null);
    match expr {
        Expr::Column(column) => is_null(column),
        Expr::Alias(alias) => inner(&alias.expr),
        Expr::Not(expr) | Expr::Negative(expr) => inner(expr),
        Expr::Cast(cast) => inner(&cast.expr),
        Expr::TryCast(cast) => inner(&cast.expr),
        Expr::Between(test) => inner(&test.expr),
        Expr::InList(test) => !test.list.is_empty() && inner(&test.expr),
        Expr::Like(like) | Expr::SimilarTo(like) => inner(&like.expr) || inner(&like.pattern),
        Expr::BinaryExpr(binary) => {
            binary.op.returns_null_on_null() && (inner(&binary.left) || inner(&binary.right))
        }
        Expr::ScalarFunction(call) => {
            (call.func.is_strict() || STRICT.contains(&call.name())) && call.args.iter().any(inner)
        }
        _ => unless_padded(expr).is_some_and(|(score, _)| is_null(score)),
    }
}

/// `expr` for the rows that a search finds, and NULL for its padding, where even the score is NULL.
pub fn with_padding(expr: Expr, target: &DFSchema) -> Result<Expr> {
    if gives_null(&expr, &|column| target.has_column(column)) {
        return Ok(expr);
    }
    let score = Expr::from(target.qualified_field_with_unqualified_name(SCORE)?);
    when(score.is_not_null(), expr).end()
}

/// Undoes [`with_padding`], for a conjunct that sees only the rows of the table.
pub fn without_padding(conjunct: Expr, target: &DFSchema) -> Result<Expr> {
    conjunct
        .transform_up(|expr| match unless_padded(&expr) {
            Some((score, inner)) if target.has_column(score) => Ok(Transformed::yes(inner.clone())),
            _ => Ok(Transformed::no(expr)),
        })
        .data()
}

/// The score and the expression, if [`with_padding`] made this of them.
fn unless_padded(expr: &Expr) -> Option<(&Column, &Expr)> {
    if let Expr::Case(case) = expr
        && let (None, [(condition, inner)], None) =
            (&case.expr, &case.when_then_expr[..], &case.else_expr)
        && let Expr::IsNotNull(score) = &**condition
    {
        return score
            .try_as_col()
            .filter(|column| column.name == SCORE)
            .map(|score| (score, &**inner));
    }
    None
}
