//! The arguments of a search, and their C form.

use std::ffi::CString;
use std::ptr::{from_ref, null};

use arrow::array::{Array, LargeStringArray};
use arrow::buffer::ScalarBuffer;
use datafusion::common::{Result, internal_err};

use super::arguments::{Parameter, Rows, Stop, c_string, with_c_parameters, with_c_strings};
use super::bindings::{self as c, List};

/// A search's recall settings. Zero means the core's default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub recall: f64,
    pub nprobe: i64,
    pub exact: bool,
}

/// A filter for each query of a batch.
pub struct QueryFilters<'a> {
    pub text: &'a str,
    /// A value for each `?` of the text, query after query.
    pub values: Vec<Parameter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteKind {
    Vector,
    Text,
}

/// One column to search. The fields after `column` count only in a hybrid search, and where one is
/// absent the core has a default.
#[derive(Debug)]
pub struct Route {
    pub kind: RouteKind,
    pub column: String,
    pub limit: Option<i64>,
    pub weight: Option<f64>,
    pub nprobe: Option<i64>,
    pub refine: Option<i64>,
}

impl Route {
    pub fn new(kind: RouteKind, column: String) -> Self {
        Self { kind, column, limit: None, weight: None, nprobe: None, refine: None }
    }
}

/// The queries of one route. None is NULL.
#[derive(Clone, Debug)]
pub enum Queries {
    /// End to end.
    Vectors {
        values: ScalarBuffer<f32>,
        dimension: usize,
    },
    Texts(LargeStringArray),
}

impl Queries {
    fn count(&self) -> usize {
        match self {
            Self::Vectors { values, dimension } => {
                values.len().checked_div(*dimension).unwrap_or(0)
            }
            Self::Texts(texts) => texts.len(),
        }
    }
}

/// What the C form of a route points to.
struct RouteData {
    column: CString,
    vectors: Option<c::Queries>,
    text: Option<c::TextQueries>,
    /// The items of `text`.
    _texts: Vec<List<u8>>,
}

impl RouteData {
    fn new(route: &Route, queries: &Queries) -> Result<Self> {
        let (mut vectors, mut text, mut texts) = (None, None, Vec::new());
        match *queries {
            Queries::Vectors { ref values, dimension } => {
                let (values, count) = (values.as_ptr(), queries.count());
                vectors = Some(c::Queries { values, count, dimension, batch: true });
            }
            Queries::Texts(ref all) => {
                texts.extend((0..all.len()).map(|row| List::of(all.value(row).as_bytes())));
                text = Some(c::TextQueries { texts: List::of(&texts), batch: true });
            }
        }
        Ok(Self { column: c_string(&route.column)?, vectors, text, _texts: texts })
    }

    fn to_c(&self, route: &Route) -> c::Route {
        c::Route {
            vectors: or_null(&self.vectors),
            text: or_null(&self.text),
            column: self.column.as_ptr(),
            limit: route.limit.unwrap_or(0),
            weight: or_null(&route.weight),
            nprobe: route.nprobe.unwrap_or(0),
            refine: or_null(&route.refine),
        }
    }
}

fn or_null<T>(value: &Option<T>) -> *const T {
    value.as_ref().map_or(null(), from_ref)
}

/// A batch of searches. Its result is `_query`, the selected columns, then `_score`.
pub struct Search<'a> {
    pub routes: &'a [Route],
    /// Those of each route, equally many.
    pub queries: &'a [Queries],
    /// Without it there is one route, and its own scores are returned.
    pub fusion: Option<&'a str>,
    pub k: i64,
    pub rows: &'a Rows,
    /// With these, `rows` has no predicate of its own.
    pub filters: Option<QueryFilters<'a>>,
    pub select: &'a [String],
    pub effort: Effort,
}

/// The arguments that the core's search and explain share.
pub(super) struct CSearch {
    pub queries: *const c::Queries,
    pub options: c::SearchOptions,
    pub extras: c::SearchExtras,
    pub text: c::TextOptions,
}

impl Search<'_> {
    pub fn query_count(&self) -> usize {
        self.queries.first().map_or(0, Queries::count)
    }

    pub(super) fn with_c<T>(
        &self,
        stop: &Stop,
        call: impl FnOnce(&CSearch) -> Result<T>,
    ) -> Result<T> {
        let data = self.routes.iter().zip(self.queries);
        let data = data.map(|(route, queries)| RouteData::new(route, queries));
        let data = data.collect::<Result<Vec<_>>>()?;
        let routes: Vec<_> =
            data.iter().zip(self.routes).map(|(data, route)| data.to_c(route)).collect();
        let fusion = self.fusion.map(c_string).transpose()?;
        let mut text = c::TextOptions {
            text: null(),
            text_column: null(),
            fusion: null(),
            vector_weight: null(),
            text_weight: null(),
            routes: List::of(&[]),
        };
        let (mut queries, mut column) = (null(), null());
        match (&fusion, &routes[..]) {
            (Some(fusion), _) => (text.fusion, text.routes) = (fusion.as_ptr(), List::of(&routes)),
            (None, [only]) if only.text.is_null() => {
                (queries, column) = (only.vectors, only.column)
            }
            (None, [only]) => (text.text, text.text_column) = (only.text, only.column),
            (None, _) => return internal_err!("a search of several routes has no fusion"),
        }
        self.with_c_filters(|filter, query_params| {
            with_c_strings(self.select, |select| {
                let select = List::of(select);
                let options = c::SearchOptions {
                    filter,
                    select: &select,
                    column,
                    metric: null(),
                    recall: self.effort.recall,
                    nprobe: self.effort.nprobe,
                    exact: self.effort.exact,
                    indexed_only: false,
                    ignore_indexes: false,
                    refine: null(),
                    min_score: null(),
                    control: stop.to_c(),
                };
                let extras = c::SearchExtras {
                    query_params,
                    group_by: null(),
                    group_size: 0,
                    offset: 0,
                    similar_to: null(),
                    include_self: false,
                    unlimited: false,
                };
                call(&CSearch { queries, options, extras, text })
            })
        })
    }

    fn with_c_filters<T>(
        &self,
        call: impl FnOnce(c::Where, *const c::QueryParams) -> Result<T>,
    ) -> Result<T> {
        self.rows.with_c(|shared| {
            let Some(filters) = &self.filters else {
                return call(shared, null());
            };
            if !shared.predicate.is_null() {
                return internal_err!("a search has two predicates");
            }
            let text = c_string(filters.text)?;
            with_c_parameters(&filters.values, |values| {
                let count = self.query_count();
                let width = values.len().checked_div(count).unwrap_or(0);
                let params = c::QueryParams { values: values.as_ptr(), count, width };
                call(c::Where { predicate: text.as_ptr(), ..shared }, &raw const params)
            })
        })
    }
}
