//! Gives literals the types of what they are compared with.
//!
//! DataFusion would cast the other side instead, which loses digits of a DECIMAL or BIGINT,
//! overflows on a date in 9999, and makes a FLOAT differ from the literal that prints it. Here the
//! core converts the literal, so a comparison means the same whichever of the two evaluates it.

use std::cmp::Ordering;

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, TimeUnit, TimestampSecondType};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::functions::datetime::to_local_time::adjust_to_local_time;
use datafusion::logical_expr::{Expr, Like, Operator, binary_expr, lit};

use crate::floats::{round_decimals, round_inside, round_written};
use crate::names::function::{ARRAY_HAS, ARRAY_HAS_ALL, ARRAY_HAS_ANY, MAKE_ARRAY};
use crate::native::Parameter;
use crate::scope::Scope;
use crate::values::{instant, is_uuid_text, item_type, items_of, number_text, time_of_day};

pub fn align(expr: Expr, scope: &Scope) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut expr| {
        if let Expr::Like(like) = &mut expr {
            escape_by_backslash(like);
            return Ok(Transformed::yes(expr));
        }
        if let Expr::IsNull(operand) | Expr::IsNotNull(operand) = &mut expr {
            round_inside(operand, scope)?;
            return Ok(Transformed::yes(expr));
        }
        if !is_test(&expr) {
            return Ok(Transformed::no(expr));
        }
        refuse_uuid_text(&expr, scope)?;
        round_written(&mut expr, scope)?;
        round_decimals(&mut expr, scope);
        Ok(Transformed::yes(retype_literals(&mut expr, scope).unwrap_or(expr)))
    })
}

fn refuse_uuid_text(test: &Expr, scope: &Scope) -> Result<()> {
    let mut has_bytes = false;
    test.apply_children(|operand| {
        has_bytes |= operand.try_as_col().is_some_and(|column| {
            scope.type_of(operand).is_some_and(|of| holds_bytes(&of)) && scope.is_stored(column)
        });
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !has_bytes {
        return Ok(());
    }
    let mut has_uuid_text = false;
    test.apply_children(|operand| {
        has_uuid_text |= constant(operand).is_some_and(|value| is_uuid_text(&value));
        Ok(TreeNodeRecursion::Continue)
    })?;
    if has_uuid_text {
        return plan_err!(
            "{test} compares a binary column with a UUID as text; write its bytes as X'...'"
        );
    }
    Ok(())
}

/// Returns another test for its place, if no value of the tested type equals a literal.
fn retype_literals(test: &mut Expr, scope: &Scope) -> Option<Expr> {
    match test {
        Expr::BinaryExpr(binary) => {
            let (left, right) = (&mut binary.left, &mut binary.right);
            if constant(right).is_some() {
                Some(Tested::new(left, scope)?.retype(right)?.test(left, binary.op))
            } else {
                constant(left)?;
                Some(Tested::new(right, scope)?.retype(left)?.test(right, binary.op.swap()?))
            }
        }
        Expr::Between(between) => {
            let tested = Tested::new(&between.expr, scope)?;
            let gaps = (tested.retype(&mut between.low), tested.retype(&mut between.high));
            let bound = |gap: Option<Gap>, operator, value: &Expr| match gap {
                Some(gap) => gap.test(&between.expr, operator),
                None => binary_expr(Expr::clone(&between.expr), operator, value.clone()),
            };
            (gaps.0.is_some() || gaps.1.is_some()).then(|| {
                let low = bound(gaps.0, Operator::GtEq, &between.low);
                let both = low.and(bound(gaps.1, Operator::LtEq, &between.high));
                if between.negated { !both } else { both }
            })
        }
        Expr::InList(list) => {
            let tested = Tested::new(&list.expr, scope)?;
            let mut last = None;
            list.list.retain_mut(|item| {
                last = tested.retype(item);
                last.is_none()
            });
            let operator = if list.negated { Operator::NotEq } else { Operator::Eq };
            last.filter(|_| list.list.is_empty()).map(|gap| gap.test(&list.expr, operator))
        }
        Expr::ScalarFunction(call) if call.name() == ARRAY_HAS => {
            if let [list, item] = &mut call.args[..] {
                let list = Tested::new(list, scope)?;
                Tested { of: item_type(&list.of)?.clone(), ..list }.retype(item);
            }
            None
        }
        _ => None,
    }
}

pub fn is_comparison(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// Whether it compares some of its operands with one another.
pub fn is_test(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryExpr(binary) => is_comparison(binary.op),
        Expr::ScalarFunction(call) => {
            matches!(call.name(), ARRAY_HAS | ARRAY_HAS_ALL | ARRAY_HAS_ANY)
        }
        Expr::Case(case) => case.expr.is_some(),
        Expr::Between(_) | Expr::InList(_) | Expr::InSubquery(_) | Expr::SetComparison(_) => true,
        _ => false,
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
    of: DataType,
    /// The session's time zone.
    zone: Option<&'a str>,
}

impl<'a> Tested<'a> {
    fn new(expr: &Expr, scope: &Scope<'a>) -> Option<Self> {
        let of = scope.type_of(expr)?;
        // A gap tests its operand twice, and floats have no gaps.
        let is_left_alone = !of.is_floating() && (constant(expr).is_some() || expr.is_volatile());
        (!is_left_alone).then_some(Self { of, zone: scope.zone })
    }

    /// Gives a constant `operand` the tested type. If no value of that type equals it, leaves it
    /// and returns where it lies.
    fn retype(&self, operand: &mut Expr) -> Option<Gap> {
        convert(constant(operand)?, &self.of, self.zone)?.map(|value| *operand = lit(value)).err()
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

pub fn constant(expr: &Expr) -> Option<ScalarValue> {
    match expr {
        Expr::Literal(value, _) => Some(value.clone()),
        Expr::Negative(inner) => constant(inner)?.arithmetic_negate().ok(),
        Expr::Cast(cast) => cast_widely(&constant(&cast.expr)?, cast.field.data_type()),
        _ => None,
    }
}

pub fn constant_items(list: &Expr) -> Option<Vec<ScalarValue>> {
    match list {
        Expr::ScalarFunction(call) if call.name() == MAKE_ARRAY => {
            call.args.iter().map(constant).collect()
        }
        Expr::Cast(cast) if constant(list).is_none() => {
            let to = item_type(cast.field.data_type())?;
            constant_items(&cast.expr)?.iter().map(|item| item.cast_to(to).ok()).collect()
        }
        _ => items_of(&constant(list)?),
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
fn convert(
    value: ScalarValue,
    column: &DataType,
    zone: Option<&str>,
) -> Option<Result<ScalarValue, Gap>> {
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
            let (nearest, order) = as_parameter(value, column, zone)?.convert(column).ok()?;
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
fn as_parameter(value: ScalarValue, column: &DataType, zone: Option<&str>) -> Option<Parameter> {
    let is_text = value.try_as_str().is_some();
    match column {
        DataType::Date32 => moment(&value, None, None),
        DataType::Timestamp(_, own_zone) => moment(&value, own_zone.as_deref(), zone),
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

/// A time on the clock of a column with `own_zone`, or with none. As in DataFusion, text is read in
/// the column's zone, and the session's `zone` stands between timestamps with and without one.
fn moment(value: &ScalarValue, own_zone: Option<&str>, zone: Option<&str>) -> Option<Parameter> {
    let placed = |unit, zone: Option<&str>| {
        instant(&cast_widely(value, &DataType::Timestamp(unit, zone.map(Into::into)))?)
    };
    match (value.data_type(), own_zone, zone) {
        (of, ..) if of.is_string() => placed(TimeUnit::Nanosecond, own_zone),
        (DataType::Timestamp(unit, None), Some(_), _) => placed(unit, zone.or(own_zone)),
        (DataType::Timestamp(_, Some(_)), None, Some(zone)) => {
            let Parameter::Timestamp { seconds, nanos } = instant(value)? else {
                return None;
            };
            let seconds =
                adjust_to_local_time::<TimestampSecondType>(seconds, zone.parse::<Tz>().ok()?);
            Some(Parameter::Timestamp { seconds: seconds.ok()?, nanos })
        }
        (DataType::Date32, Some(own_zone), _) if own_zone != "UTC" => None,
        _ => instant(value),
    }
}
