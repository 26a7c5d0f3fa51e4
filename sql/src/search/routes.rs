//! Reads the routes and the ranker of `hybrid_search`, in the spellings of paimon-rust.

use std::collections::BTreeMap;

use arrow::array::{Array, StructArray};
use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{Expr, lit};
use datafusion::sql::sqlparser::ast;

use super::arguments::Arguments;
use super::call::kind_name;
use super::queries::Query;
use crate::names::function::{MAKE_ARRAY, NAMED_STRUCT};
use crate::native::{Route, RouteKind};
use crate::settings::{self, positive};
use crate::values::{items_of, number_text};
use crate::warehouse::Version;

/// The first is the default.
const RANKERS: [&str; 3] = ["rrf", "mrr", "weighted_score"];
const NPROBE: &str = "ivf.nprobe";
const REFINE: [&str; 4] = ["refine_factor", "refine-factor", "rerank_factor", "rerank-factor"];

pub fn ranker(arguments: &mut Arguments, ranker: Option<&ast::Expr>) -> Result<&'static str> {
    let name = ranker.map(|name| arguments.name(name, "ranker")).transpose()?.unwrap_or_default();
    let name = name.trim();
    let known =
        RANKERS.into_iter().find(|known| name.is_empty() || name.eq_ignore_ascii_case(known));
    known.ok_or_else(|| {
        let names = RANKERS.join(", ");
        plan_datafusion_err!("hybrid_search: there is no ranker '{name}'; there are {names}")
    })
}

/// The routes of one argument, each with its query.
pub fn read(
    arguments: &mut Arguments,
    version: &Version,
    kind: RouteKind,
    argument: &ast::Expr,
) -> Result<Vec<(Route, Query)>> {
    let name = kind_name(kind);
    // They are taken apart unevaluated, so that they may differ in their keys and types.
    let routes = match arguments.plan(argument)? {
        Expr::ScalarFunction(call) if call.name() == MAKE_ARRAY => call.args,
        other => match arguments.value(&other).as_ref().and_then(items_of) {
            Some(items) => items.into_iter().map(lit).collect(),
            None => {
                return plan_err!(
                    "hybrid_search: the {name} routes must be an array of named_struct(...), not {argument}"
                );
            }
        },
    };
    let route = |(index, route)| {
        let name = format!("hybrid_search: {name} route {}", index + 1);
        Fields::new(arguments, name, route)?.into_route(version, kind)
    };
    routes.into_iter().enumerate().map(route).collect()
}

/// The keys and values of one route that are yet to be read.
struct Fields<'a, 'b> {
    arguments: &'a Arguments<'b>,
    /// How errors begin.
    name: String,
    fields: Vec<(String, Expr)>,
}

impl<'a, 'b> Fields<'a, 'b> {
    fn new(arguments: &'a Arguments<'b>, name: String, route: Expr) -> Result<Self> {
        let fields = match &route {
            Expr::ScalarFunction(call) if call.name() == NAMED_STRUCT => {
                let field =
                    |pair: &[Expr]| Some((arguments.string(&pair[0])?, pair.get(1)?.clone()));
                call.args.chunks(2).map(field).collect()
            }
            _ => match arguments.value(&route) {
                Some(ScalarValue::Struct(row)) if row.is_valid(0) => Some(
                    fields_of(&row)?.into_iter().map(|(key, value)| (key, lit(value))).collect(),
                ),
                _ => None,
            },
        };
        match fields {
            Some(fields) => Ok(Self { arguments, name, fields }),
            None => plan_err!(
                "{name} must be named_struct('key', value, ...), not {}",
                route.human_display()
            ),
        }
    }

    fn into_route(mut self, version: &Version, kind: RouteKind) -> Result<(Route, Query)> {
        let (column_keys, query_key): (&[_], _) = match kind {
            RouteKind::Vector => (&["field", "vector_column"], "query_vector"),
            RouteKind::Text => (&["column"], "query"),
        };
        let column = self.required(column_keys)?;
        let Some(column) = self.arguments.string(&column) else {
            return self.refuse(column_keys[0], "a name in single quotes", &column);
        };
        let mut route = Route::new(kind, self.arguments.column(version, kind, &column)?);
        let query = self.required(&[query_key])?;
        let query = self.arguments.planned_query(kind, query.clone(), &query.human_display())?;
        route.limit = self.constant("limit", "a whole number from 1", |value| {
            positive(&number_text(value).filter(|_| value.data_type().is_numeric())?)
        })?;
        route.weight = self.constant("weight", "a finite number above 0", |value| {
            number_text(value)?
                .parse()
                .ok()
                .filter(|&weight: &f64| weight.is_finite() && weight > 0.0)
        })?;
        let options = self.constant("options", "a map or a JSON object of strings", options_of)?;
        for (key, value) in options.unwrap_or_default() {
            self.set_option(&mut route, &key, &value)?;
        }
        if let Some((key, _)) = self.fields.first() {
            return plan_err!(
                "{} has no key '{key}'; there are {}, {query_key}, limit, weight, options",
                self.name,
                column_keys.join(", ")
            );
        }
        Ok((route, query))
    }

    /// The value of a key that may have several spellings.
    fn take(&mut self, keys: &[&str]) -> Result<Option<Expr>> {
        let given = self.fields.extract_if(.., |(key, _)| keys.contains(&key.as_str()));
        let mut given: Vec<_> = given.map(|(_, value)| value).collect();
        if given.len() > 1 {
            // Structs of one list share their fields, so each has NULL for the others' spellings.
            given.retain(|value| !value.as_literal().is_some_and(ScalarValue::is_null));
        }
        if given.len() > 1 {
            return plan_err!("{} gives its {} twice", self.name, keys[0]);
        }
        Ok(given.pop())
    }

    fn required(&mut self, keys: &[&str]) -> Result<Expr> {
        self.take(keys)?.ok_or_else(|| {
            plan_datafusion_err!("{} must have '{}'", self.name, keys.join("' or '"))
        })
    }

    /// None if the key is absent or NULL.
    fn constant<T>(
        &mut self,
        key: &str,
        takes: &str,
        read: impl Fn(&ScalarValue) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(expr) = self.take(&[key])? else {
            return Ok(None);
        };
        let Some(value) = self.arguments.value(&expr) else {
            return self.refuse(key, &format!("a constant: {takes}"), &expr);
        };
        if value.is_null() {
            return Ok(None);
        }
        read(&value).map_or_else(|| self.refuse(key, takes, &expr), |value| Ok(Some(value)))
    }

    fn refuse<T>(&self, key: &str, takes: &str, given: &Expr) -> Result<T> {
        plan_err!("{}: '{key}' must be {takes}, not {}", self.name, given.human_display())
    }

    fn set_option(&self, route: &mut Route, key: &str, value: &str) -> Result<()> {
        let name = &self.name;
        let setting = match route.kind {
            RouteKind::Text => return plan_err!("{name} takes no options, but has '{key}'"),
            _ if key == NPROBE => &mut route.nprobe,
            _ if is_refine_factor(key, &route.column) => &mut route.refine,
            _ if settings::is_ignored(&format!("paimon.{key}")) => return Ok(()),
            _ => {
                return plan_err!(
                    "{name} has no option '{key}'; there are {NPROBE}, {}",
                    REFINE[0]
                );
            }
        };
        let Some(number) = positive(value.trim()) else {
            return plan_err!("{name}: '{key}' must be a whole number from 1, not '{value}'");
        };
        if setting.replace(number).is_some_and(|earlier| earlier != number) {
            return plan_err!("{name}: '{key}' differs from another spelling of that option");
        }
        Ok(())
    }
}

/// Paimon lets the column and the kind of index precede it: `fields.v.ivf-pq.refine_factor`.
fn is_refine_factor(key: &str, column: &str) -> bool {
    let key = key.strip_prefix(&format!("fields.{column}.")).unwrap_or(key);
    match key.split_once('.') {
        Some((kind, name)) => {
            (kind.starts_with("ivf") || kind == "diskann") && REFINE.contains(&name)
        }
        None => REFINE.contains(&key),
    }
}

fn fields_of(row: &StructArray) -> Result<Vec<(String, ScalarValue)>> {
    let fields = row.fields().iter().zip(row.columns());
    fields
        .map(|(field, values)| Ok((field.name().clone(), ScalarValue::try_from_array(values, 0)?)))
        .collect()
}

fn options_of(options: &ScalarValue) -> Option<BTreeMap<String, String>> {
    match options {
        ScalarValue::Map(map) => {
            let entries = map.value(0);
            let text = |column: usize, row| {
                number_text(&ScalarValue::try_from_array(entries.column(column), row).ok()?)
            };
            (0..entries.len()).map(|row| Some((text(0, row)?, text(1, row)?))).collect()
        }
        ScalarValue::Struct(row) => {
            let given = fields_of(row).ok()?.into_iter().filter(|(_, value)| !value.is_null());
            given.map(|(key, value)| Some((key, number_text(&value)?))).collect()
        }
        _ => match options.try_as_str()??.trim() {
            "" => Some(BTreeMap::new()),
            json => serde_json::from_str(json).ok(),
        },
    }
}
