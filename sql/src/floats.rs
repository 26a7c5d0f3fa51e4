//! Rounds a written number or a DECIMAL to the float that it is compared with, as the core does.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Subquery, cast};

use crate::literals::constant;
use crate::names::function::CHOOSERS;
use crate::scope::{Scope, is_written_column};
use crate::values::item_type;

/// What a test compares: expressions, and perhaps the one column of a subquery.
pub fn operands(test: &mut Expr) -> (Vec<&mut Expr>, Option<&mut Subquery>) {
    match test {
        Expr::BinaryExpr(binary) => (vec![&mut *binary.left, &mut *binary.right], None),
        Expr::Between(test) => (vec![&mut *test.expr, &mut *test.low, &mut *test.high], None),
        Expr::InList(test) => ([&mut *test.expr].into_iter().chain(&mut test.list).collect(), None),
        Expr::ScalarFunction(call) => (call.args.iter_mut().collect(), None),
        Expr::InSubquery(test) => (vec![&mut *test.expr], Some(&mut test.subquery)),
        Expr::SetComparison(test) => (vec![&mut *test.expr], Some(&mut test.subquery)),
        Expr::Case(case) => {
            let values = case.when_then_expr.iter_mut().map(|(value, _)| value);
            (case.expr.iter_mut().chain(values).map(|operand| &mut **operand).collect(), None)
        }
        _ => (Vec::new(), None),
    }
}

/// The parts of an expression that DataFusion would bring to one type.
fn peers(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::BinaryExpr(binary) if binary.op.is_numerical_operators() => {
            vec![&mut *binary.left, &mut *binary.right]
        }
        Expr::ScalarFunction(call) => {
            if CHOOSERS.contains(&call.name()) {
                call.args.iter_mut().collect()
            } else {
                Vec::new()
            }
        }
        Expr::Case(case) => {
            let results = case.when_then_expr.iter_mut().map(|(_, result)| result);
            results.chain(&mut case.else_expr).map(|result| &mut **result).collect()
        }
        _ => Vec::new(),
    }
}

pub fn map_column(subquery: &mut Subquery, change: impl FnOnce(Expr) -> Expr) -> Result<()> {
    let column = change(Expr::from(subquery.subquery.schema().qualified_field(0))).alias("value");
    let projection = Projection::try_new(vec![column], subquery.subquery.clone())?;
    subquery.subquery = Arc::new(LogicalPlan::Projection(projection));
    Ok(())
}

pub fn scalar_type(of: &DataType) -> &DataType {
    item_type(of).unwrap_or(of)
}

/// DataFusion reads `0.3` as a DOUBLE, which no FLOAT equals. A plain literal is left for
/// `literals`, and this rounds the rest of what `test` compares with a FLOAT.
pub fn round_written(test: &mut Expr, scope: &Scope) -> Result<()> {
    let is_left_for_literals =
        matches!(test, Expr::BinaryExpr(_) | Expr::Between(_) | Expr::InList(_));
    let (mut operands, subquery) = operands(test);
    for operand in &mut operands {
        round_inside(operand, scope)?;
    }
    let listed = subquery.as_ref().filter(|query| query.subquery.schema().fields().len() == 1);
    let listed = listed.map(|query| query.subquery.schema().field(0).data_type().clone());
    if listed != Some(DataType::Float32) && !has_float(&operands, scope) {
        return Ok(());
    }
    for operand in operands {
        if !is_left_for_literals || constant(operand).is_none() {
            round(operand, scope);
        }
    }
    match subquery {
        Some(query)
            if listed == Some(DataType::Float64) && is_written_column(&query.subquery, 0) =>
        {
            map_column(query, |column| cast(column, DataType::Float32))
        }
        _ => Ok(()),
    }
}

/// DataFusion would cast the float instead, which fails for NaN and makes small numbers 0.
pub fn round_decimals(test: &mut Expr, scope: &Scope) {
    let mut operands = operands(test).0;
    operands.retain(|operand| constant(operand).is_none());
    if operands.len() < 2 {
        return;
    }
    let types: Vec<_> = operands.iter().map(|operand| scope.type_of(operand)).collect();
    let floats = [DataType::Float64, DataType::Float32];
    let Some(float) = floats.iter().find(|&float| types.iter().flatten().any(|of| of == float))
    else {
        return;
    };
    for (operand, of) in operands.into_iter().zip(types) {
        if of.is_some_and(|of| of.is_decimal()) {
            *operand = cast(std::mem::take(operand), float.clone());
        }
    }
}

/// Keeps `f * 1.1` and `coalesce(f, 0.5)` FLOATs.
pub fn round_inside(operand: &mut Expr, scope: &Scope) -> Result<()> {
    let round_peers = |mut expr| {
        let peers = peers(&mut expr);
        if has_float(&peers, scope) {
            peers.into_iter().for_each(|peer| round(peer, scope));
        }
        Ok(Transformed::yes(expr))
    };
    *operand = std::mem::take(operand).transform_up(round_peers)?.data;
    Ok(())
}

fn has_float(exprs: &[&mut Expr], scope: &Scope) -> bool {
    let mut types = exprs.iter().filter_map(|expr| scope.type_of(expr));
    types.any(|of| *scalar_type(&of) == DataType::Float32)
}

fn round(expr: &mut Expr, scope: &Scope) {
    if let Some(of) = scope.type_of(expr)
        && *scalar_type(&of) == DataType::Float64
        && scope.is_written(expr)
    {
        let to = if of.is_nested() {
            DataType::new_list(DataType::Float32, true)
        } else {
            DataType::Float32
        };
        let rounded = cast(std::mem::take(expr), to);
        *expr = constant(&rounded).map_or(rounded, |value| Expr::Literal(value, None));
    }
}
