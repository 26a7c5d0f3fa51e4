//! Translates a conjunct into the core's syntax. Values travel as parameters, never as text.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};

use crate::names::function::{ARRAY_HAS, CONTAINS, ENDS_WITH, STARTS_WITH};
use crate::native::{Parameter, Predicate};
use crate::values::{instant, is_uuid_text, number_text, time_of_day};

/// A conjunct that is deeper, or has more values, is evaluated by DataFusion. Both stay within the
/// limits of the core's parser.
const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 1_000_000;
/// DataFusion takes longer to plan a conjunct with more values than the core takes to search.
const MAX_RECHECKED_VALUES: usize = 1_000;

/// A conjunct that is pushed down to the core.
#[derive(Debug)]
pub struct Pushed {
    pub expr: Expr,
    predicate: Predicate,
    /// Whether DataFusion evaluates it as the core does on every row, and so can check the result.
    pub recheck: bool,
}

pub fn translate(conjunct: &Expr, schema: &Schema) -> Option<Pushed> {
    let mut translator = Translator { schema, params: Vec::new(), recheck: true };
    // A filter keeps only the rows where it is true, so an outer IS TRUE changes nothing.
    let bare = if let Expr::IsTrue(inner) = conjunct { inner } else { conjunct };
    let text = translator.condition(bare, 0)?;
    let Translator { params, recheck, .. } = translator;
    (params.len() <= MAX_VALUES).then(|| Pushed {
        expr: conjunct.clone(),
        recheck: recheck && params.len() <= MAX_RECHECKED_VALUES,
        predicate: Predicate { text, params },
    })
}

pub fn conjunction(conjuncts: &[Arc<Pushed>]) -> Predicate {
    conjuncts.iter().fold(Predicate::default(), |all, pushed| all.and(&pushed.predicate))
}

struct Translator<'a> {
    schema: &'a Schema,
    params: Vec<Parameter>,
    recheck: bool,
}

fn not(negated: bool) -> &'static str {
    if negated { "NOT " } else { "" }
}

fn column_type<'a>(expr: &Expr, schema: &'a Schema) -> Option<&'a DataType> {
    Some(schema.column_with_name(&expr.try_as_col()?.name)?.1.data_type())
}

fn element_type<'a>(expr: &Expr, schema: &'a Schema) -> Option<&'a DataType> {
    match column_type(expr, schema)? {
        DataType::List(element) => Some(element.data_type()),
        _ => None,
    }
}

fn name(column: &Expr) -> Option<String> {
    Some(format!("\"{}\"", column.try_as_col()?.name.replace('"', "\"\"")))
}

impl Translator<'_> {
    /// The text binds at least as tightly as AND.
    fn condition(&mut self, expr: &Expr, depth: usize) -> Option<String> {
        if depth > MAX_DEPTH {
            return None;
        }
        let mut inner = |expr: &Expr| self.condition(expr, depth + 1);
        Some(match expr {
            Expr::Alias(alias) => inner(&alias.expr)?,
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let parts = split_binary(expr, *op).into_iter().map(inner);
                format!("({})", parts.collect::<Option<Vec<_>>>()?.join(&format!(" {op} ")))
            }
            Expr::Not(expr) => format!("NOT ({})", inner(expr)?),
            Expr::IsTrue(expr) => format!("({}) IS TRUE", inner(expr)?),
            Expr::IsFalse(expr) => format!("({}) IS FALSE", inner(expr)?),
            Expr::IsNotTrue(expr) => format!("({}) IS NOT TRUE", inner(expr)?),
            Expr::IsNotFalse(expr) => format!("({}) IS NOT FALSE", inner(expr)?),
            _ => self.test(expr)?,
        })
    }

    fn test(&mut self, expr: &Expr) -> Option<String> {
        let schema = self.schema;
        Some(match expr {
            Expr::Literal(ScalarValue::Boolean(value), _) => {
                value.map_or("NULL".to_owned(), |value| value.to_string())
            }
            Expr::Column(_) if column_type(expr, schema)? == &DataType::Boolean => name(expr)?,
            Expr::IsNull(column) => format!("{} IS NULL", name(column)?),
            Expr::IsNotNull(column) => format!("{} IS NOT NULL", name(column)?),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                use Operator::*;
                let (column, op, value) = if left.try_as_col().is_some() {
                    (left, *op, right)
                } else {
                    (right, op.swap()?, left)
                };
                self.bind(value, column_type(column, schema)?)?;
                matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq).then_some(())?;
                format!("{} {op} ?", name(column)?)
            }
            Expr::Between(between) => {
                let column = column_type(&between.expr, schema)?;
                self.bind(&between.low, column)?;
                self.bind(&between.high, column)?;
                format!("{} {}BETWEEN ? AND ?", name(&between.expr)?, not(between.negated))
            }
            Expr::InList(list) if !list.list.is_empty() => {
                let column = column_type(&list.expr, schema)?;
                list.list.iter().try_for_each(|item| self.bind(item, column))?;
                let more = ",?".repeat(list.list.len() - 1);
                format!("{} {}IN (?{more})", name(&list.expr)?, not(list.negated))
            }
            Expr::Like(like) => self.like(like)?,
            Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
                (function @ (STARTS_WITH | ENDS_WITH | CONTAINS), [column, text]) => {
                    self.bind_text(column, text)?;
                    format!("{function}({}, ?)", name(column)?)
                }
                (ARRAY_HAS, [column, item]) => {
                    self.bind(item, element_type(column, schema)?)?;
                    // The two differ on NULL elements and NULL values.
                    self.recheck = false;
                    format!("array_contains({}, ?)", name(column)?)
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    /// In DataFusion a backslash escapes, with or without ESCAPE.
    fn like(&mut self, like: &Like) -> Option<String> {
        like.escape_char.is_none_or(|escape| escape == '\\').then_some(())?;
        let mut pattern = like.pattern.as_literal()?.try_as_str()??.chars();
        while pattern.any(|character| character == '\\') {
            pattern.next().filter(|escaped| matches!(escaped, '%' | '_' | '\\'))?;
        }
        self.bind_text(&like.expr, &like.pattern)?;
        // The two fold the case of a few letters differently.
        self.recheck &= !like.case_insensitive;
        let operator = if like.case_insensitive { "ILIKE" } else { "LIKE" };
        Some(format!("{} {}{operator} ? ESCAPE '\\'", name(&like.expr)?, not(like.negated)))
    }

    fn bind_text(&mut self, column: &Expr, text: &Expr) -> Option<()> {
        self.bind(text, column_type(column, self.schema).filter(|&of| of == &DataType::Utf8)?)
    }

    fn bind(&mut self, literal: &Expr, column: &DataType) -> Option<()> {
        let value = literal.as_literal()?;
        self.params.push(parameter(value, column)?);
        // DataFusion orders a NaN by its sign, and compares two types through a cast.
        self.recheck &= !column.is_floating() && value.data_type() == *column;
        // In a column of UUIDs the core finds any spelling of one.
        self.recheck &= !is_uuid_text(value);
        Some(())
    }
}

fn parameter(value: &ScalarValue, column: &DataType) -> Option<Parameter> {
    let of = value.data_type();
    Some(match (column, value) {
        _ if column.is_nested() => return None,
        _ if value.is_null() => Parameter::Null,
        (DataType::Boolean, ScalarValue::Boolean(value)) => Parameter::Bool((*value)?),
        (DataType::Utf8, _) => Parameter::String(value.try_as_str()??.to_owned()),
        (DataType::Binary, ScalarValue::Binary(bytes)) => Parameter::Bytes(bytes.clone()?),
        (
            DataType::Time32(_),
            ScalarValue::Time32Millisecond(_) | ScalarValue::Time64Nanosecond(_),
        ) => time_of_day(value)?,
        (DataType::Date32 | DataType::Timestamp(..), _) => instant(value)?,
        _ if !column.is_numeric() || !of.is_numeric() => return None,
        (_, ScalarValue::Int64(number)) => Parameter::Int((*number)?),
        _ if of.is_floating() => {
            let number = f64::try_from(value.cast_to(&DataType::Float64).ok()?).ok()?;
            Parameter::Double(Some(number).filter(|number| !number.is_nan())?)
        }
        _ => Parameter::Decimal(number_text(value)?),
    })
}
