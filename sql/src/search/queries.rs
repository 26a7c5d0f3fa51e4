//! Query vectors in the forms that a column can hold them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};

use crate::native::vector_from_text;
use crate::values::item_type;

fn vector_type() -> DataType {
    DataType::new_list(DataType::Float32, true)
}

pub fn can_hold_vectors(of: &DataType) -> bool {
    match item_type(of) {
        Some(item) => item.is_numeric() || item.is_null(),
        None => of.is_string() || of.is_null(),
    }
}

fn to_lists(column: &ArrayRef) -> Result<ListArray> {
    // The type of a parameter is not known while planning.
    if !can_hold_vectors(column.data_type()) {
        return exec_err!(
            "vector_search: the query must be an array of numbers or a JSON string, not {}",
            column.data_type()
        );
    }
    if !column.data_type().is_string() {
        return Ok(cast(column, &vector_type())?.as_list().clone());
    }
    let texts = cast(column, &DataType::LargeUtf8)?;
    let vectors =
        texts.as_string::<i64>().iter().map(|text| text.map(vector_from_text).transpose());
    let vectors = vectors.collect::<Result<Vec<_>>>()?.into_iter();
    let lists = vectors.map(|vector| vector.map(|vector| vector.into_iter().map(Some)));
    Ok(ListArray::from_iter_primitive::<Float32Type, _, _>(lists))
}

/// The vectors end to end, and their length. `column` has rows, and none is NULL.
pub fn flatten(column: &ArrayRef) -> Result<(ScalarBuffer<f32>, usize)> {
    let lists = to_lists(column)?;
    let dimension = lists.value_length(0) as usize;
    if let Some(other) = lists.offsets().lengths().find(|&length| length != dimension) {
        return exec_err!(
            "vector_search: one query vector has {dimension} values, and another {other}"
        );
    }
    if dimension == 0 {
        return exec_err!("vector_search: a query vector is empty");
    }
    let values = lists.values().slice(lists.offsets()[0] as usize, lists.len() * dimension);
    if values.null_count() > 0 {
        return exec_err!("vector_search: a query vector has a NULL element");
    }
    Ok((values.as_primitive::<Float32Type>().values().clone(), dimension))
}

/// The function of that name in pypaimon-rust.
pub fn vector_from_json() -> ScalarUDF {
    let parse = |args: &[ColumnarValue]| {
        let texts = ColumnarValue::values_to_arrays(args)?;
        Ok(ColumnarValue::Array(Arc::new(to_lists(&texts[0])?)))
    };
    create_udf(
        "vector_from_json",
        vec![DataType::Utf8],
        vector_type(),
        Volatility::Immutable,
        Arc::new(parse),
    )
}
