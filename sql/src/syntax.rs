//! Rewrites a parsed statement where DataFusion would round a number, overflow the stack or look
//! for a table that cannot exist.

use std::ops::ControlFlow;

use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, ExactNumberInfo, Expr, Function, FunctionArg,
    FunctionArgExpr, FunctionArguments, Query, Select, SetExpr, SetOperator, SetQuantifier,
    TableFactor, Value, Values, VisitMut, VisitorMut,
};

use crate::limits::{MAX_CUBE_MEMBERS, MAX_DEPTH, MAX_PLAN_DEPTH, MAX_RELATIONS};
use crate::names::function::ARROW_CASTS;
use crate::native::number_from_text;
use crate::nesting::{depth_of_parentheses, tokens};
use crate::search::Function as SearchFunction;
use crate::values::number_text;

/// A longer chain of AND, OR or UNION becomes a balanced tree, which keeps it within [`MAX_DEPTH`].
/// Shorter ones keep the shape that was written.
const MAX_CHAIN: usize = 32;

pub fn repair(statement: &mut Statement) -> Result<()> {
    visit(statement, &mut Repairs::default())
}

/// Visits the SQL in a statement. A visitor breaks with the text of an error.
pub fn visit(
    statement: &mut Statement,
    visitor: &mut impl VisitorMut<Break = String>,
) -> Result<()> {
    let outcome = match statement {
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::Explain(explain) => return visit(&mut explain.statement, visitor),
        Statement::CreateExternalTable(table) => table
            .columns
            .visit(visitor)
            .break_value()
            .map_or_else(|| table.order_exprs.visit(visitor), ControlFlow::Break),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => query.visit(visitor),
            CopyToSource::Relation(_) => return Ok(()),
        },
        _ => return Ok(()),
    };
    outcome.break_value().map_or(Ok(()), |error| plan_err!("{error}"))
}

#[derive(Default)]
struct Repairs {
    depth: usize,
    /// The joins, CTEs and pipe operators so far, each of which may make the plan deeper.
    relations: usize,
}

impl Repairs {
    fn add_relations(&mut self, count: usize) -> ControlFlow<String> {
        self.relations += count;
        if self.relations > MAX_RELATIONS {
            return ControlFlow::Break(format!(
                "a statement has more than {MAX_RELATIONS} joins and CTEs"
            ));
        }
        ControlFlow::Continue(())
    }
}

impl VisitorMut for Repairs {
    type Break = String;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<String> {
        if !balance_sets(&mut query.body, MAX_DEPTH) {
            return ControlFlow::Break(format!(
                "UNION, INTERSECT and EXCEPT are nested more than {MAX_DEPTH} levels deep"
            ));
        }
        let ctes = query.with.as_ref().map_or(0, |with| with.cte_tables.len());
        self.add_relations(ctes + query.pipe_operators.len())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<String> {
        let joins: usize = select.from.iter().map(|table| table.joins.len()).sum();
        let joins = joins + select.from.len().saturating_sub(1);
        if joins > MAX_PLAN_DEPTH {
            return ControlFlow::Break(format!("a FROM has more than {MAX_PLAN_DEPTH} joins"));
        }
        self.add_relations(joins)
    }

    /// DataFusion would make a chain again of the conjuncts of these clauses.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<String> {
        for clause in [&mut select.having, &mut select.qualify] {
            if let Some(long) = clause.take_if(|clause| count_conjuncts(clause) > MAX_DEPTH) {
                *clause = Some(Expr::IsTrue(Box::new(long)));
            }
        }
        ControlFlow::Continue(())
    }

    /// Else DataFusion first looks for a table and a file of the function's name.
    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<String> {
        match factor {
            TableFactor::NestedJoin { table_with_joins, .. } => {
                self.add_relations(table_with_joins.joins.len())?
            }
            TableFactor::Pivot { .. } | TableFactor::Unpivot { .. } => {
                return ControlFlow::Break("PIVOT and UNPIVOT are not supported".to_owned());
            }
            TableFactor::MatchRecognize { .. } => {
                return ControlFlow::Break("MATCH_RECOGNIZE is not supported".to_owned());
            }
            _ => {}
        }
        if let TableFactor::Table { name, alias, args: Some(call), with_ordinality, .. } = factor
            && SearchFunction::named(name).is_some()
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

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<String> {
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
            // DataFusion would call the function without arguments, and get an empty array.
            Expr::Function(Function { args: FunctionArguments::Subquery(_), .. }) => {
                return ControlFlow::Break(
                    "ARRAY(SELECT ...) is not supported; use (SELECT array_agg(...) ...)"
                        .to_owned(),
                );
            }
            Expr::Cube(members) if members.len() > MAX_CUBE_MEMBERS => {
                return ControlFlow::Break(format!(
                    "a CUBE has more than {MAX_CUBE_MEMBERS} members"
                ));
            }
            _ => {}
        }
        self.depth += levels(expr);
        if self.depth > MAX_DEPTH {
            return ControlFlow::Break(format!(
                "an expression is nested more than {MAX_DEPTH} levels deep"
            ));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<String> {
        self.depth -= levels(expr);
        ControlFlow::Continue(())
    }
}

/// How many levels DataFusion makes of one node.
fn levels(expr: &Expr) -> usize {
    match expr {
        Expr::CompoundFieldAccess { access_chain, .. } => access_chain.len(),
        Expr::CompoundIdentifier(parts) => parts.len(),
        // These parse a type from a string.
        Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
            if ARROW_CASTS.iter().any(|cast| {
                name.to_string().trim_matches(['"', '`']).eq_ignore_ascii_case(cast)
            }) =>
        {
            1 + list.args.last().map_or(0, depth_of_type)
        }
        _ => 1,
    }
}

fn depth_of_type(arg: &FunctionArg) -> usize {
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(text)) = arg else {
        return 0;
    };
    let mut text = text;
    while let Expr::Nested(inner) = text {
        text = inner;
    }
    let Expr::Value(text) = text else {
        return 0;
    };
    depth_of_parentheses(&tokens(&text.value.clone().into_string().unwrap_or_default()))
}

fn count_conjuncts(condition: &Expr) -> usize {
    match condition {
        Expr::Nested(inner) => count_conjuncts(inner),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            count_conjuncts(left) + count_conjuncts(right)
        }
        _ => 1,
    }
}

/// Balances the long chains of one kind of UNION. False if it is then still deeper than `room`.
fn balance_sets(body: &mut SetExpr, room: usize) -> bool {
    use SetQuantifier::{All, Distinct, None as Plain};
    let union_of = |set: &SetExpr| match set {
        SetExpr::SetOperation {
            op: SetOperator::Union,
            set_quantifier: kind @ (All | Distinct | Plain),
            ..
        } => Some(*kind),
        _ => None,
    };
    let mut links = std::iter::successors(Some(&*body), |link| match link {
        SetExpr::SetOperation { left, .. } => Some(left),
        _ => None,
    });
    if let Some(kind) = union_of(body)
        && links.by_ref().take_while(|link| union_of(link) == Some(kind)).nth(MAX_CHAIN).is_some()
    {
        let nothing =
            SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows: Vec::new() });
        let (mut operands, mut rest) = (Vec::new(), std::mem::replace(body, nothing));
        loop {
            let is_link = union_of(&rest) == Some(kind);
            match rest {
                SetExpr::SetOperation { left, right, .. } if is_link => {
                    operands.push(*right);
                    rest = *left;
                }
                first => break operands.push(first),
            }
        }
        operands.reverse();
        *body = tree(operands, &|left, right| SetExpr::SetOperation {
            left,
            op: SetOperator::Union,
            set_quantifier: kind,
            right,
        });
    }
    match body {
        SetExpr::SetOperation { left, right, .. } => {
            room > 0 && balance_sets(left, room - 1) && balance_sets(right, room - 1)
        }
        _ => true,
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
    *chain = tree(operands, &|left, right| Expr::BinaryOp { left, op: operator.clone(), right });
}

fn tree<T>(mut operands: Vec<T>, join: &impl Fn(Box<T>, Box<T>) -> T) -> T {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    let right = Box::new(tree(operands.split_off(operands.len() / 2), join));
    join(Box::new(tree(operands, join)), right)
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
