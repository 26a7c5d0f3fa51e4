//! How plans read in EXPLAIN.

use std::fmt;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::physical_plan::DisplayFormatType;
use datafusion::sql::unparser::Unparser;

use crate::comparisons::{has_nan_rule, without_nan_rule};

pub type Facts = Vec<(&'static str, String)>;

/// Conjuncts as SQL, such as `[price < 20, lower(title) = 'x']`.
pub fn as_sql<'a>(conjuncts: impl IntoIterator<Item = &'a Expr>) -> String {
    let unparser = Unparser::default().with_pretty(true);
    let one = |expr: &Expr| match unparser.expr_to_sql(expr) {
        Ok(sql) => sql.to_string(),
        Err(_) => expr.human_display().to_string(),
    };
    format!("[{}]", conjuncts.into_iter().map(one).collect::<Vec<_>>().join(", "))
}

/// The same for conjuncts over one table, whose name then adds nothing.
pub fn as_bare_sql<'a>(conjuncts: impl IntoIterator<Item = &'a Expr>) -> String {
    let as_written = |expr: Expr| {
        Ok(if has_nan_rule(&expr) {
            Transformed::yes(without_nan_rule(&expr).clone())
        } else {
            Transformed::no(expr)
        })
    };
    let bare =
        |expr: &Expr| expr.clone().transform(as_written).data().unwrap_or_else(|_| expr.clone());
    as_sql(&conjuncts.into_iter().map(bare).map(unnormalize_col).collect::<Vec<_>>())
}

/// The same without the name of one table only.
pub fn as_sql_within<'a>(table: &str, conjuncts: impl IntoIterator<Item = &'a Expr>) -> String {
    let shorten = |expr: Expr| {
        let relation = expr.try_as_col().and_then(|column| column.relation.as_ref());
        let is_of_table = relation.is_some_and(|relation| relation.table() == table);
        Ok(if is_of_table {
            Transformed::yes(unnormalize_col(expr))
        } else {
            Transformed::no(expr)
        })
    };
    let short =
        |expr: &Expr| expr.clone().transform(shorten).data().unwrap_or_else(|_| expr.clone());
    as_sql(&conjuncts.into_iter().map(short).collect::<Vec<_>>())
}

pub fn write(
    f: &mut fmt::Formatter,
    format: DisplayFormatType,
    name: &str,
    facts: &Facts,
) -> fmt::Result {
    let facts: Vec<_> = facts.iter().map(|(key, value)| format!("{key}={value}")).collect();
    match format {
        DisplayFormatType::TreeRender => writeln!(f, "{}", facts.join("\n")),
        _ => write!(f, "{name}: {}", facts.join(", ")),
    }
}
