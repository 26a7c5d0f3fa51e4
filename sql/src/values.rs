//! DataFusion's values as the core's parameters.

use arrow::array::Array;
use arrow::datatypes::{DataType, TimeUnit};
use arrow::temporal_conversions::{MICROSECONDS, MILLISECONDS, NANOSECONDS};
use arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;

use crate::native::Parameter;

/// The value as the core compares it with a column of that type.
pub fn parameter(value: &ScalarValue, column: &DataType) -> Option<Parameter> {
    let of = value.data_type();
    Some(match (column, value) {
        _ if column.is_nested() => return None,
        _ if value.is_null() => Parameter::Null,
        (DataType::Boolean, ScalarValue::Boolean(value)) => Parameter::Bool((*value)?),
        (DataType::Utf8, _) => Parameter::String(value.try_as_str()??.to_owned()),
        (
            DataType::Binary,
            ScalarValue::Binary(bytes)
            | ScalarValue::LargeBinary(bytes)
            | ScalarValue::BinaryView(bytes)
            | ScalarValue::FixedSizeBinary(_, bytes),
        ) => Parameter::Bytes(bytes.clone()?),
        (DataType::Time32(_), _) if is_time(&of) => time_of_day(value)?,
        (DataType::Date32 | DataType::Timestamp(..), _) => instant(value)?,
        _ if !column.is_numeric() || !of.is_numeric() => return None,
        (_, ScalarValue::Int64(number)) => Parameter::Int((*number)?),
        (_, ScalarValue::Int32(number)) => Parameter::Int((*number)?.into()),
        _ if of.is_floating() => {
            Parameter::Double(value.cast_to(&DataType::Float64).ok()?.try_into().ok()?)
        }
        _ => Parameter::Decimal(number_text(value)?),
    })
}

/// A list of values that are each compared with a column of that type.
pub fn list_parameter(list: &ScalarValue, column: &DataType) -> Option<Parameter> {
    if list.is_null() {
        return Some(Parameter::Null);
    }
    let items = items_of(list)?.into_iter().map(|item| parameter(&item, column));
    items.collect::<Option<_>>().map(Parameter::List)
}

pub fn items_of(list: &ScalarValue) -> Option<Vec<ScalarValue>> {
    let items = match list {
        _ if list.is_null() => return None,
        ScalarValue::List(list) => list.value(0),
        ScalarValue::LargeList(list) => list.value(0),
        ScalarValue::FixedSizeList(list) => list.value(0),
        _ => return None,
    };
    (0..items.len()).map(|index| ScalarValue::try_from_array(&items, index).ok()).collect()
}

pub fn item_type(list: &DataType) -> Option<&DataType> {
    match list {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

/// Whether the core compares every value of one type with a column as DataFusion does.
pub fn compares_alike(column: &DataType, value: &DataType) -> bool {
    use DataType::*;
    match (column, value) {
        (_, Null) => !column.is_nested(),
        (Boolean, Boolean) | (Date32, Date32) => true,
        (Utf8, Dictionary(_, value)) => value.is_string(),
        (Utf8, _) => value.is_string(),
        (Binary, Binary | LargeBinary | BinaryView | FixedSizeBinary(_)) => true,
        (Time32(_), _) => is_time(value),
        // DataFusion reads a time without a zone in the session's, and the core in UTC.
        (Timestamp(_, ours), Timestamp(_, theirs)) => ours.is_some() == theirs.is_some(),
        (Timestamp(_, None), Date32) | (Date32, Timestamp(_, None)) => true,
        // The core would round the value, where DataFusion widens the column.
        (Float32, Float64) => false,
        // DataFusion rounds the column.
        (Int32 | Int64, Float32) | (Int64, Float64) => false,
        _ => column.is_numeric() && value.is_numeric(),
    }
}

fn is_time(of: &DataType) -> bool {
    matches!(of, DataType::Time32(_) | DataType::Time64(_))
}

/// The digits of a number, or a string without its padding. A float gives its shortest digits,
/// which are those that were written.
pub fn number_text(value: &ScalarValue) -> Option<String> {
    match value {
        ScalarValue::Float32(number) => number.map(|number| number.to_string()),
        ScalarValue::Float64(number) => number.map(|number| number.to_string()),
        ScalarValue::Int64(number) => number.map(|number| number.to_string()),
        _ if value.data_type().is_numeric() => {
            array_value_to_string(&value.to_array().ok()?, 0).ok()
        }
        _ => Some(value.try_as_str()??.trim().to_owned()),
    }
}

/// A date or a timestamp.
pub fn instant(value: &ScalarValue) -> Option<Parameter> {
    let (count, per_second) = match *value {
        ScalarValue::Date32(days) => return days.map(|days| Parameter::Date { days }),
        ScalarValue::TimestampSecond(count, _) => (count?, 1),
        ScalarValue::TimestampMillisecond(count, _) => (count?, MILLISECONDS),
        ScalarValue::TimestampMicrosecond(count, _) => (count?, MICROSECONDS),
        ScalarValue::TimestampNanosecond(count, _) => (count?, NANOSECONDS),
        _ => return None,
    };
    let nanos = count.rem_euclid(per_second) * (NANOSECONDS / per_second);
    Some(Parameter::Timestamp { seconds: count.div_euclid(per_second), nanos: nanos as i32 })
}

/// Whatever DataFusion can cast to a time.
pub fn time_of_day(value: &ScalarValue) -> Option<Parameter> {
    match value.cast_to(&DataType::Time64(TimeUnit::Nanosecond)).ok()? {
        ScalarValue::Time64Nanosecond(nanos) => Some(Parameter::Time { nanos: nanos? }),
        _ => None,
    }
}

/// True of every spelling that the core reads as a UUID, and of a few more.
pub fn is_uuid_text(value: &ScalarValue) -> bool {
    const UUID_DIGITS: usize = 32;
    value.try_as_str().flatten().is_some_and(|text| {
        let text = text.trim().to_ascii_lowercase();
        let digits = text.trim_start_matches("urn:uuid:").replace(['-', '{', '}'], "");
        digits.len() == UUID_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    })
}
