//! The three search functions, and what a call of one asks for besides its queries and k.

use std::fmt;

use arrow::datatypes::{DataType, Field};
use datafusion::sql::sqlparser::ast::ObjectName;

use crate::describe::Facts;
use crate::native::{Route, RouteKind};

pub const SCORE: &str = "_score";
/// paimon-rust's name for the score of a hybrid search.
const PAIMON_SCORE: &str = "__paimon_search_score";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Vector,
    FullText,
    Hybrid,
}

impl Function {
    pub fn named(name: &ObjectName) -> Option<Self> {
        let name = name.to_string();
        let mut all = [Self::Vector, Self::FullText, Self::Hybrid].into_iter();
        all.find(|function| name.eq_ignore_ascii_case(function.name()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Vector => "vector_search",
            Self::FullText => "full_text_search",
            Self::Hybrid => "hybrid_search",
        }
    }

    /// Its name in a physical plan.
    pub fn operator(self, is_lateral: bool) -> &'static str {
        match (self, is_lateral) {
            (Self::Vector, false) => "VectorSearchExec",
            (Self::Vector, true) => "LateralVectorSearchExec",
            (Self::FullText, false) => "FullTextSearchExec",
            (Self::FullText, true) => "LateralFullTextSearchExec",
            (Self::Hybrid, false) => "HybridSearchExec",
            (Self::Hybrid, true) => "LateralHybridSearchExec",
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug)]
pub struct Call {
    pub function: Function,
    /// At least one, and only a hybrid search has more.
    pub routes: Vec<Route>,
    /// That of a hybrid search.
    pub ranker: Option<&'static str>,
    /// The columns that follow the table's.
    pub scores: Vec<Field>,
}

impl Call {
    pub fn new(function: Function, routes: Vec<Route>, ranker: Option<&'static str>) -> Self {
        let score = |name| Field::new(name, DataType::Float32, false);
        let scores = match function {
            Function::Hybrid => {
                [vec![score(PAIMON_SCORE), score(SCORE)], route_scores(&routes)].concat()
            }
            _ => vec![score(SCORE)],
        };
        Self { function, routes, ranker, scores }
    }

    pub fn is_score(&self, column: &str) -> bool {
        self.scores.iter().any(|score| score.name() == column)
    }

    /// Whether it names the score by which the rows are ranked, which the core always returns.
    pub fn is_ranking_score(&self, column: &str) -> bool {
        matches!(column, SCORE | PAIMON_SCORE) && self.is_score(column)
    }

    pub fn searches_vectors(&self) -> bool {
        self.routes.iter().any(|route| route.kind == RouteKind::Vector)
    }

    /// The most rows that the core holds for one query.
    pub fn rows_per_query(&self, k: i64) -> i64 {
        self.routes.iter().map(|route| route.limit.unwrap_or(k)).fold(0, i64::saturating_add)
    }

    pub fn facts(&self) -> Facts {
        let Some(ranker) = self.ranker else {
            return vec![("column", self.routes[0].column.clone())];
        };
        let routes: Vec<_> = self.routes.iter().map(describe).collect();
        vec![("routes", format!("[{}]", routes.join(", "))), ("ranker", ranker.to_owned())]
    }
}

pub fn kind_name(kind: RouteKind) -> &'static str {
    match kind {
        RouteKind::Vector => "vector",
        RouteKind::Text => "text",
    }
}

/// Named as the core names them. Each is NULL where its route did not find the row.
fn route_scores(routes: &[Route]) -> Vec<Field> {
    let (mut vectors, mut texts) = (0, 0);
    let score = |route: &Route| {
        let count = if route.kind == RouteKind::Vector { &mut vectors } else { &mut texts };
        *count += 1;
        let suffix = if *count > 1 { format!("_{count}") } else { String::new() };
        Field::new(format!("_{}_score{suffix}", kind_name(route.kind)), DataType::Float32, true)
    };
    routes.iter().map(score).collect()
}

/// Such as `vector(embedding, limit=20)`.
fn describe(route: &Route) -> String {
    let mut parts = vec![route.column.clone()];
    parts.extend(route.limit.map(|limit| format!("limit={limit}")));
    parts.extend(route.weight.map(|weight| format!("weight={weight}")));
    parts.extend(route.nprobe.map(|nprobe| format!("nprobe={nprobe}")));
    parts.extend(route.refine.map(|refine| format!("refine={refine}")));
    format!("{}({})", kind_name(route.kind), parts.join(", "))
}
