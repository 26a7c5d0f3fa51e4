//! Rewrites a parsed statement where DataFusion would round a number, overflow the stack or look
//! for a table that cannot exist.

use std::ops::ControlFlow;

use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, ExactNumberInfo, Expr, TableFactor, Value, VisitMut,
    VisitorMut,
};

use crate::native::number_from_text;
use crate::search::is_vector_search;
use crate::values::number_text;

/// DataFusion's planner recurses on an expression, so a deeper one could overflow the stack.
const MAX_DEPTH: usize = 256;
/// A longer chain of AND or OR becomes a balanced tree, which keeps it within [`MAX_DEPTH`].
/// Shorter ones keep the shape that was written.
const MAX_CHAIN: usize = 32;

pub fn repair(statement: &mut Statement) -> Result<()> {
    let mut repairs = Repairs { depth: 0 };
    let outcome = match statement {
        Statement::Statement(statement) => statement.visit(&mut repairs),
        Statement::Explain(explain) => return repair(&mut explain.statement),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => query.visit(&mut repairs),
            CopyToSource::Relation(_) => return Ok(()),
        },
        _ => return Ok(()),
    };
    if outcome.is_break() {
        return plan_err!("an expression is nested more than {MAX_DEPTH} levels deep");
    }
    Ok(())
}

struct Repairs {
    depth: usize,
}

impl VisitorMut for Repairs {
    type Break = ();

    /// Else DataFusion first looks for a table and a file of the function's name.
    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, args: Some(call), with_ordinality, .. } = factor
            && is_vector_search(name)
        {
            *factor = TableFactor::Function {
                lateral: false,
                name: name.clone(),
                args: std::mem::take(&mut call.args),
                with_ordinality: *with_ordinality,
                alias: alias.take(),
            };
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        use BinaryOperator::*;
        match expr {
            Expr::BinaryOp { op: op @ (And | Or), .. } => {
                let op = op.clone();
                balance(expr, &op);
            }
            Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right }
            | Expr::Between { low: left, high: right, .. }
            | Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right) => {
                keep_digits(left);
                keep_digits(right);
            }
            Expr::InList { list, .. } => list.iter_mut().for_each(keep_digits),
            _ => {}
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _expr: &mut Expr) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

fn balance(chain: &mut Expr, operator: &BinaryOperator) {
    let mut links = std::iter::successors(Some(&*chain), |link| match link {
        Expr::BinaryOp { left, op, .. } if op == operator => Some(left),
        _ => None,
    });
    if links.nth(MAX_CHAIN).is_none() {
        return;
    }
    let mut operands = Vec::new();
    let mut rest = std::mem::replace(chain, Expr::value(Value::Null));
    loop {
        match rest {
            Expr::BinaryOp { left, op, right } if op == *operator => {
                operands.push(*right);
                rest = *left;
            }
            first => break operands.push(first),
        }
    }
    operands.reverse();
    *chain = tree(operands, operator);
}

fn tree(mut operands: Vec<Expr>, operator: &BinaryOperator) -> Expr {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    let right = Box::new(tree(operands.split_off(operands.len() / 2), operator));
    Expr::BinaryOp { left: Box::new(tree(operands, operator)), op: operator.clone(), right }
}

/// DataFusion reads a number that is not an integer as a DOUBLE. One with more digits than that
/// holds becomes a DECIMAL.
fn keep_digits(operand: &mut Expr) {
    match operand {
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => keep_digits(inner),
        Expr::Value(value) => {
            if let Value::Number(text, _) = &value.value
                && let Some(decimal) = as_decimal(&text.replace('_', ""))
            {
                *operand = decimal;
            }
        }
        _ => {}
    }
}

fn as_decimal(number: &str) -> Option<Expr> {
    // DataFusion reads these without loss, so the core need not be asked.
    if number.len() <= f64::DIGITS as usize || number.parse::<i64>().is_ok() {
        return None;
    }
    let value = number_from_text(number).ok()?;
    let ScalarValue::Decimal256(_, precision, scale) = value else {
        return None;
    };
    Some(Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(Expr::value(Value::SingleQuotedString(number_text(&value)?))),
        data_type: DataType::Decimal(ExactNumberInfo::PrecisionAndScale(
            precision.into(),
            scale.into(),
        )),
        format: None,
    })
}
