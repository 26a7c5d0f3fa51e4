//! Gives literals the types of the Paimon columns that they are compared with.
//!
//! DataFusion would cast the column instead, which loses digits of a DECIMAL or BIGINT, overflows
//! on a date in 9999, and makes a FLOAT differ from the literal that prints it. Here the core
//! converts the literal, so a comparison means the same whichever of the two evaluates it.

use std::cmp::Ordering;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ExprSchema, Result, ScalarValue, plan_err};
use datafusion::logical_expr::{Expr, ExprSchemable, Like, Operator, binary_expr, lit};

use crate::names::function::ARRAY_HAS;
use crate::native::Parameter;
use crate::values::{instant, is_uuid_text, number_text, time_of_day};

/// `is_stored` tells whether a column of `schema` holds the values of a Paimon column.
pub fn align(
    expr: Expr,
    schema: &DFSchema,
    is_stored: &dyn Fn(&Column) -> bool,
) -> Result<Transformed<Expr>> {
    let stored = |expr: &Expr| -> Option<&DataType> {
        let column = expr.try_as_col().filter(|&column| is_stored(column))?;
        Some(schema.field_from_column(column).ok()?.data_type())
    };
    expr.transform_up(|mut expr| {
        if is_test(&expr) {
            let (mut has_bytes, mut has_uuid_text) = (false, false);
            expr.apply_children(|operand| {
                has_bytes |= stored(operand).is_some_and(holds_bytes);
                has_uuid_text |= constant(operand).is_some_and(|value| is_uuid_text(&value));
                Ok(TreeNodeRecursion::Continue)
            })?;
            if has_bytes && has_uuid_text {
                return plan_err!(
                    "{expr} compares a binary column with a UUID as text; write its bytes as X'...'"
                );
            }
        }
        let replacement = match &mut expr {
            Expr::BinaryExpr(binary) if is_comparison(binary.op) => {
                let (left, right) = (&mut binary.left, &mut binary.right);
                let gap = Tested { expr: left, stored: stored(left), schema }.retype(right);
                gap.map(|gap| gap.test(left, binary.op)).or_else(|| {
                    let gap = Tested { expr: right, stored: stored(right), schema }.retype(left)?;
                    Some(gap.test(right, binary.op.swap()?))
                })
            }
            Expr::Between(between) => {
                let tested = Tested { expr: &between.expr, stored: stored(&between.expr), schema };
                let gaps = (tested.retype(&mut between.low), tested.retype(&mut between.high));
                let bound = |gap: Option<Gap>, operator, value: &Expr| match gap {
                    Some(gap) => gap.test(tested.expr, operator),
                    None => binary_expr(tested.expr.clone(), operator, value.clone()),
                };
                (gaps.0.is_some() || gaps.1.is_some()).then(|| {
                    let low = bound(gaps.0, Operator::GtEq, &between.low);
                    let both = low.and(bound(gaps.1, Operator::LtEq, &between.high));
                    if between.negated { !both } else { both }
                })
            }
            Expr::InList(list) => {
                let tested = Tested { expr: &list.expr, stored: stored(&list.expr), schema };
                let mut last = None;
                list.list.retain_mut(|item| {
                    last = tested.retype(item);
                    last.is_none()
                });
                let operator = if list.negated { Operator::NotEq } else { Operator::Eq };
                last.filter(|_| list.list.is_empty()).map(|gap| gap.test(tested.expr, operator))
            }
            Expr::ScalarFunction(call) if call.name() == ARRAY_HAS => {
                if let [list, item] = &mut call.args[..]
                    && let Some(DataType::List(element)) = stored(list)
                {
                    Tested { expr: list, stored: Some(element.data_type()), schema }.retype(item);
                }
                None
            }
            Expr::Like(like) => {
                escape_by_backslash(like);
                None
            }
            _ => return Ok(Transformed::no(expr)),
        };
        Ok(Transformed::yes(replacement.unwrap_or(expr)))
    })
}

pub fn is_comparison(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

fn is_test(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryExpr(binary) => is_comparison(binary.op),
        Expr::ScalarFunction(call) => call.name() == ARRAY_HAS,
        _ => matches!(expr, Expr::Between(_) | Expr::InList(_)),
    }
}

fn holds_bytes(of: &DataType) -> bool {
    match of {
        DataType::List(element) => holds_bytes(element.data_type()),
        _ => *of == DataType::Binary,
    }
}

/// DataFusion knows no other escape character.
fn escape_by_backslash(like: &mut Like) -> Option<()> {
    let escape = like.escape_char.filter(|&escape| escape != '\\')?;
    let mut characters = like.pattern.as_literal()?.try_as_str()??.chars();
    let mut pattern = String::new();
    while let Some(next) = characters.next() {
        let character = if next == escape { characters.next()? } else { next };
        if character == '\\' || (next == escape && matches!(character, '%' | '_')) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    *like.pattern = lit(pattern);
    like.escape_char = Some('\\');
    Some(())
}

/// What a literal is compared with.
struct Tested<'a> {
    expr: &'a Expr,
    /// Its type, if it is a Paimon column.
    stored: Option<&'a DataType>,
    schema: &'a DFSchema,
}

impl Tested<'_> {
    /// Gives a constant `operand` the tested type. If no value of that type equals it, leaves it
    /// and returns where it lies.
    fn retype(&self, operand: &mut Expr) -> Option<Gap> {
        // `syntax` spells a long number as a DECIMAL, to which DataFusion would cast a float.
        let is_long_for_a_float = || {
            is_decimal_text(operand)
                && self.expr.get_type(self.schema).is_ok_and(|of| of.is_floating())
        };
        let to = self.stored.or_else(|| is_long_for_a_float().then_some(&DataType::Float64))?;
        convert(constant(operand)?, to)?.map(|value| *operand = lit(value)).err()
    }
}

fn is_decimal_text(expr: &Expr) -> bool {
    match expr {
        Expr::Negative(inner) => is_decimal_text(inner),
        Expr::Cast(cast) => {
            cast.field.data_type().is_decimal()
                && cast.expr.as_literal().is_some_and(|text| text.try_as_str().is_some())
        }
        _ => false,
    }
}

/// Where a literal lies that no value of a type equals.
enum Gap {
    JustAbove(ScalarValue),
    JustBelow(ScalarValue),
}

impl Gap {
    /// Compares `column` with the literal, within the column's type.
    fn test(self, column: &Expr, operator: Operator) -> Expr {
        use Operator::*;
        let (value, less, greater) = match self {
            Self::JustAbove(value) => (value, LtEq, Gt),
            Self::JustBelow(value) => (value, Lt, GtEq),
        };
        let is = |operator| binary_expr(column.clone(), operator, lit(value.clone()));
        match operator {
            Lt | LtEq => is(less),
            Gt | GtEq => is(greater),
            // Unlike FALSE and TRUE, these are NULL for a NULL.
            Eq => is(less).and(is(greater)),
            NotEq => is(less).or(is(greater)),
            _ => lit(operator == IsDistinctFrom),
        }
    }
}

fn constant(expr: &Expr) -> Option<ScalarValue> {
    match expr {
        Expr::Literal(value, _) => Some(value.clone()),
        Expr::Negative(inner) => constant(inner)?.arithmetic_negate().ok(),
        Expr::Cast(cast) => cast_widely(&constant(&cast.expr)?, cast.field.data_type()),
        _ => None,
    }
}

/// SQL's timestamps are in nanoseconds, which end in 2262, while a table's go on to 9999.
fn cast_widely(value: &ScalarValue, to: &DataType) -> Option<ScalarValue> {
    value.cast_to(to).ok().or_else(|| match to {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
            value.cast_to(&DataType::Timestamp(TimeUnit::Microsecond, zone.clone())).ok()
        }
        _ => None,
    })
}

/// The value in the column's type, if the two can be compared.
fn convert(value: ScalarValue, column: &DataType) -> Option<Result<ScalarValue, Gap>> {
    let from = value.data_type();
    if from == *column {
        return Some(Ok(value));
    }
    if value.is_null() {
        return ScalarValue::try_new_null(column).ok().map(Ok);
    }
    let is_text = value.try_as_str().is_some();
    let value = match column {
        DataType::Float64 if from.is_floating() => value.cast_to(column).ok()?,
        DataType::Float64 => number_text(&value)?.parse::<f64>().ok()?.into(),
        DataType::Float32 => number_text(&value)?.parse::<f32>().ok()?.into(),
        DataType::Utf8 | DataType::Binary if is_text => value.cast_to(column).ok()?,
        _ => {
            let (nearest, order) = as_parameter(value, column)?.convert(column).ok()?;
            match order {
                Ordering::Less => return Some(Err(Gap::JustBelow(nearest))),
                Ordering::Greater => return Some(Err(Gap::JustAbove(nearest))),
                Ordering::Equal => nearest,
            }
        }
    };
    Some(Ok(value))
}

/// A string stands for a number or a time if the column holds one. Times are spelt DataFusion's way.
fn as_parameter(value: ScalarValue, column: &DataType) -> Option<Parameter> {
    let is_text = value.try_as_str().is_some();
    match column {
        DataType::Date32 | DataType::Timestamp(..) if is_text => {
            instant(&cast_widely(&value, &DataType::Timestamp(TimeUnit::Nanosecond, None))?)
        }
        DataType::Date32 | DataType::Timestamp(..) => instant(&value),
        DataType::Time32(_) if is_text || matches!(value.data_type(), DataType::Time64(_)) => {
            time_of_day(&value)
        }
        // NaN, and a string with an exponent, are left to DataFusion.
        _ if column.is_numeric() => number_text(&value)
            .filter(|text| !text.contains(char::is_alphabetic) || text.ends_with("inf"))
            .map(Parameter::Decimal),
        _ => None,
    }
}
