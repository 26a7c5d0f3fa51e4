//! Gives the literals of a conjunct the types of the columns that they are compared with.
//!
//! DataFusion would cast the column instead, which loses digits of a DECIMAL or BIGINT, and makes
//! a FLOAT differ from the literal that prints it. After this it reads a literal as the core does.

use arrow::datatypes::{DataType, Schema, TimeUnit};
use arrow::util::display::array_value_to_string;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Expr, Like, Operator, lit};

pub fn align(mut conjunct: Expr, schema: &Schema) -> Result<Transformed<Expr>> {
    conjunct = conjunct.unalias_nested().data;
    conjunct.transform_up(|mut expr| {
        let changed = match &mut expr {
            Expr::BinaryExpr(binary) if is_comparison(binary.op) => {
                retype(&mut binary.right, column_type(&binary.left, schema))
                    | retype(&mut binary.left, column_type(&binary.right, schema))
            }
            Expr::Between(between) => {
                let column = column_type(&between.expr, schema);
                retype(&mut between.low, column) | retype(&mut between.high, column)
            }
            Expr::InList(list) => {
                let column = column_type(&list.expr, schema);
                list.list
                    .iter_mut()
                    .map(|item| retype(item, column))
                    .filter(|&changed| changed)
                    .count()
                    > 0
            }
            Expr::ScalarFunction(call) if call.name() == "array_has" => match &mut call.args[..] {
                [list, item] => retype(item, element_type(list, schema)),
                _ => false,
            },
            Expr::Like(like) => escape_by_backslash(like).is_some(),
            _ => false,
        };
        Ok(Transformed::new_transformed(expr, changed))
    })
}

pub fn is_comparison(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

pub fn column_type<'a>(expr: &Expr, schema: &'a Schema) -> Option<&'a DataType> {
    Some(schema.column_with_name(&expr.try_as_col()?.name)?.1.data_type())
}

pub fn element_type<'a>(expr: &Expr, schema: &'a Schema) -> Option<&'a DataType> {
    match column_type(expr, schema)? {
        DataType::List(element) => Some(element.data_type()),
        _ => None,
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

fn retype(operand: &mut Expr, column: Option<&DataType>) -> bool {
    let Some(value) = column.and_then(|column| convert(constant(operand)?, column)) else {
        return false;
    };
    let changed = operand.as_literal().is_none_or(|old| old.data_type() != value.data_type());
    *operand = lit(value);
    changed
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

/// The value in the column's type, or else in one that holds it exactly.
fn convert(value: ScalarValue, column: &DataType) -> Option<ScalarValue> {
    let from = value.data_type();
    if from == *column {
        return Some(value);
    }
    if value.is_null() {
        return ScalarValue::try_new_null(column).ok();
    }
    let is_text = value.try_as_str().is_some();
    let exact = match column {
        DataType::Float64 if from.is_floating() => return value.cast_to(column).ok(),
        DataType::Float64 => return Some(number_text(&value)?.parse::<f64>().ok()?.into()),
        DataType::Float32 => return Some(number_text(&value)?.parse::<f32>().ok()?.into()),
        DataType::Utf8 | DataType::Binary if is_text => return value.cast_to(column).ok(),
        _ if column.is_numeric() && (is_text || from.is_floating()) => {
            decimal(&number_text(&value)?)?
        }
        _ if column.is_numeric() && from.is_numeric() => value,
        DataType::Date32 | DataType::Timestamp(..) => {
            let nanos = DataType::Timestamp(TimeUnit::Nanosecond, None);
            let exact = if is_text { cast_widely(&value, &nanos)? } else { value };
            return Some(at_instant(instant(&exact)?, column).unwrap_or(exact));
        }
        DataType::Time32(_) if is_text || matches!(from, DataType::Time64(_)) => {
            value.cast_to(&DataType::Time64(TimeUnit::Nanosecond)).ok()?
        }
        _ => return None,
    };
    let is_lossless =
        |fitted: &ScalarValue| fitted.cast_to(&exact.data_type()).is_ok_and(|back| back == exact);
    Some(exact.cast_to(column).ok().filter(is_lossless).unwrap_or(exact))
}

/// A float gives its shortest digits, which are those that were written.
pub fn number_text(value: &ScalarValue) -> Option<String> {
    match value {
        ScalarValue::Float32(number) => number.map(|number| number.to_string()),
        ScalarValue::Float64(number) => number.map(|number| number.to_string()),
        _ if value.data_type().is_numeric() => {
            array_value_to_string(&value.to_array().ok()?, 0).ok()
        }
        _ => Some(value.try_as_str()??.trim().to_owned()),
    }
}

fn decimal(text: &str) -> Option<ScalarValue> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
    let precision = unscaled.unsigned_abs().to_string().len().max(fraction.len());
    (precision <= 38).then_some(ScalarValue::Decimal128(
        Some(unscaled),
        precision as u8,
        fraction.len() as i8,
    ))
}

pub const NANOS_PER_SECOND: i128 = 1_000_000_000;

fn nanos_per_tick(of: &DataType) -> Option<i128> {
    Some(match of {
        DataType::Date32 => 86_400 * NANOS_PER_SECOND,
        DataType::Timestamp(TimeUnit::Second, _) => NANOS_PER_SECOND,
        DataType::Timestamp(TimeUnit::Millisecond, _) => 1_000_000,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1_000,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 1,
        _ => return None,
    })
}

/// A date or timestamp as nanoseconds since 1970.
pub fn instant(value: &ScalarValue) -> Option<i128> {
    let tick = nanos_per_tick(&value.data_type())?;
    let ticks = i64::try_from(value.cast_to(&DataType::Int64).ok()?).ok()?;
    Some(i128::from(ticks) * tick)
}

fn at_instant(nanos: i128, column: &DataType) -> Option<ScalarValue> {
    let tick = nanos_per_tick(column).filter(|tick| nanos % tick == 0)?;
    let ticks = Some(i64::try_from(nanos / tick).ok()?);
    Some(match column.clone() {
        DataType::Timestamp(TimeUnit::Second, zone) => ScalarValue::TimestampSecond(ticks, zone),
        DataType::Timestamp(TimeUnit::Millisecond, zone) => {
            ScalarValue::TimestampMillisecond(ticks, zone)
        }
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            ScalarValue::TimestampMicrosecond(ticks, zone)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
            ScalarValue::TimestampNanosecond(ticks, zone)
        }
        _ => ScalarValue::Date32(Some(ticks?.try_into().ok()?)),
    })
}
