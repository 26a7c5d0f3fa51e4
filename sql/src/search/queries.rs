//! Query vectors and texts, in the forms that a statement or a column can hold them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type};
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarUDF, Volatility, create_udf, lit};

use super::call::Function;
use crate::native::{Queries, RouteKind, vector_from_text};
use crate::values::item_type;

/// The query of one route, as a call gives it.
pub enum Query {
    Literal(Queries),
    Computed(Expr),
}

impl Query {
    pub fn vector(values: Vec<f32>) -> Self {
        Self::Literal(Queries::Vectors { dimension: values.len(), values: values.into() })
    }

    pub fn text(text: &str) -> Self {
        Self::Literal(Queries::Texts(vec![text].into()))
    }

    pub fn as_literal(&self) -> Option<Queries> {
        match self {
            Self::Literal(query) => Some(query.clone()),
            Self::Computed(_) => None,
        }
    }

    fn into_expr(self) -> Expr {
        match self {
            Self::Computed(expr) => expr,
            Self::Literal(Queries::Texts(text)) => lit(text.value(0)),
            Self::Literal(Queries::Vectors { values, .. }) => {
                let vector = Some(values.iter().copied().map(Some));
                let list = ListArray::from_iter_primitive::<Float32Type, _, _>([vector]);
                lit(ScalarValue::List(Arc::new(list)))
            }
        }
    }
}

/// The last columns of a search's input: one for each route.
pub fn as_columns(queries: impl IntoIterator<Item = Query>) -> Vec<Expr> {
    let queries = queries.into_iter().enumerate();
    queries.map(|(route, query)| query.into_expr().alias(format!("__route_{route}"))).collect()
}

fn vector_type() -> DataType {
    DataType::new_list(DataType::Float32, true)
}

pub fn can_hold(kind: RouteKind, of: &DataType) -> bool {
    match (kind, item_type(of), of) {
        (RouteKind::Vector, Some(item), _) => item.is_numeric() || item.is_null(),
        (RouteKind::Text, _, DataType::Dictionary(_, values)) => values.is_string(),
        _ => of.is_string() || of.is_null(),
    }
}

/// What [`can_hold`] accepts, in words.
pub fn expected(kind: RouteKind) -> &'static str {
    match kind {
        RouteKind::Vector => "an array of numbers or a JSON string",
        RouteKind::Text => "a string",
    }
}

/// `column` has rows, and none is NULL.
pub fn read(function: Function, kind: RouteKind, column: &ArrayRef) -> Result<Queries> {
    // The type of a parameter is not known while planning.
    if !can_hold(kind, column.data_type()) {
        let (expected, of) = (expected(kind), column.data_type());
        return exec_err!("{function}: the query must be {expected}, not {of}");
    }
    match kind {
        RouteKind::Vector => flatten(function, &to_lists(column)?),
        RouteKind::Text => {
            Ok(Queries::Texts(cast(column, &DataType::LargeUtf8)?.as_string().clone()))
        }
    }
}

fn to_lists(column: &ArrayRef) -> Result<ListArray> {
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

fn flatten(function: Function, lists: &ListArray) -> Result<Queries> {
    let dimension = lists.value_length(0) as usize;
    if let Some(other) = lists.offsets().lengths().find(|&length| length != dimension) {
        return exec_err!(
            "{function}: one query vector has {dimension} values, and another {other}"
        );
    }
    if dimension == 0 {
        return exec_err!("{function}: a query vector is empty");
    }
    let values = lists.values().slice(lists.offsets()[0] as usize, lists.len() * dimension);
    if values.null_count() > 0 {
        return exec_err!("{function}: a query vector has a NULL element");
    }
    Ok(Queries::Vectors {
        values: values.as_primitive::<Float32Type>().values().clone(),
        dimension,
    })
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
