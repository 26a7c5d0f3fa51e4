//! DataFusion's values as the core's parameters.

use arrow::datatypes::{DataType, TimeUnit};
use arrow::temporal_conversions::{MICROSECONDS, MILLISECONDS, NANOSECONDS};
use arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;

use crate::native::Parameter;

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
