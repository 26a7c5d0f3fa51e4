//! Reads the arguments of a search function.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, UnaryOperator, Value};

use super::call::{Function, kind_name};
use super::node::parse_k;
use super::outer_names;
use super::queries::{self, Query};
use crate::error::Error;
use crate::literals::{constant, constant_items};
use crate::native::{RouteKind, vector_from_text};
use crate::values::number_text;
use crate::warehouse::Version;

/// The arguments, if they are as many as the function takes.
pub fn positional(function: Function, args: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let args = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        _ => plan_err!("{function} takes its arguments by position, not as {arg}"),
    });
    let args = args.collect::<Result<Vec<_>>>()?;
    let (counts, takes) = match function {
        Function::Vector => (4..=4, "4 arguments (table, column, query vector, k)"),
        Function::FullText => (4..=4, "4 arguments (table, column, query text, k)"),
        Function::Hybrid => {
            (4..=5, "4 or 5 arguments (table, vector routes, text routes, k, ranker)")
        }
    };
    if !counts.contains(&args.len()) {
        return plan_err!("{function} takes {takes}, not {}", args.len());
    }
    Ok(args)
}

pub struct Arguments<'a> {
    pub function: Function,
    pub context: &'a mut dyn RelationPlannerContext,
}

impl Arguments<'_> {
    /// An argument that may use the left side of a lateral join.
    pub fn plan(&mut self, argument: &ast::Expr) -> Result<Expr> {
        let mut repaired = argument.clone();
        outer_names::repair(&mut repaired, self.context);
        self.context.sql_to_expr(repaired, &DFSchema::empty())
    }

    /// The value of an expression that is the same whenever it is evaluated.
    pub fn value(&self, expr: &Expr) -> Option<ScalarValue> {
        constant(expr).or_else(|| {
            let config = Arc::new(self.context.context_provider().options().clone());
            let context = SimplifyContext::builder().with_config_options(config).build();
            let simplifier = ExprSimplifier::new(context);
            let typed = simplifier.coerce(expr.clone(), &DFSchema::empty()).ok()?;
            constant(&simplifier.simplify(typed).ok()?)
        })
    }

    pub fn string(&self, expr: &Expr) -> Option<String> {
        Some(self.value(expr)?.try_as_str()??.to_owned())
    }

    pub fn name(&mut self, argument: &ast::Expr, what: &str) -> Result<String> {
        let computed = || self.plan(argument).ok().and_then(|expr| self.string(&expr));
        text(argument).map(str::to_owned).or_else(computed).ok_or_else(|| {
            let function = self.function;
            plan_datafusion_err!(
                "{function}: the {what} must be a name in single quotes, not {argument}"
            )
        })
    }

    /// Its value, or else 0 and the expression, if that uses a parameter.
    pub fn k(&mut self, k: &ast::Expr) -> Result<(i64, Option<Expr>)> {
        let mut digits = number(k);
        if digits.is_none()
            && let Ok(expr) = self.plan(k)
        {
            if expr.exists(|expr| Ok(matches!(expr, Expr::Placeholder(_))))? {
                return Ok((0, Some(expr)));
            }
            let value = self.value(&expr).filter(|value| value.data_type().is_integer());
            digits = value.and_then(|value| number_text(&value));
        }
        Ok((parse_k(self.function, digits, k)?, None))
    }

    /// The table's spelling of a column that a route of this kind can search.
    pub fn column(&self, version: &Version, kind: RouteKind, name: &str) -> Result<String> {
        let suits = |of: &DataType| match kind {
            RouteKind::Vector => {
                matches!(of, DataType::List(item) if item.data_type() == &DataType::Float32)
            }
            RouteKind::Text => of.is_string(),
        };
        let fields = version.schema.fields().iter().filter(|field| suits(field.data_type()));
        let names: Vec<&str> = fields.map(|field| field.name().as_str()).collect();
        let similar: Vec<_> =
            names.iter().filter(|other| other.eq_ignore_ascii_case(name)).collect();
        match similar[..] {
            [only] => Ok((*only).to_owned()),
            _ if names.contains(&name) => Ok(name.to_owned()),
            _ => plan_err!(
                "{}: {} has no {} column '{name}'; it has [{}]",
                self.function,
                version.name,
                kind_name(kind),
                names.join(", ")
            ),
        }
    }

    pub fn query(&mut self, kind: RouteKind, query: &ast::Expr) -> Result<Query> {
        // An array of plain numbers is read here at a fraction of DataFusion's cost.
        if let (RouteKind::Vector, ast::Expr::Array(array)) = (kind, query)
            && let Some(vector) = array.elem.iter().map(|item| number(item)?.parse().ok()).collect()
        {
            return self.vector(vector);
        }
        let expr = self.plan(query)?;
        self.planned_query(kind, expr, query)
    }

    pub fn planned_query(
        &self,
        kind: RouteKind,
        expr: Expr,
        written: &dyn fmt::Display,
    ) -> Result<Query> {
        let function = self.function;
        match (kind, expr.as_literal().and_then(ScalarValue::try_as_str).flatten()) {
            (RouteKind::Text, Some(text)) => return Ok(Query::text(text)),
            (RouteKind::Vector, Some(text)) => {
                return self.vector(vector_from_text(text).map_err(|error| {
                    let cause = Error::cause_of(&error);
                    plan_datafusion_err!("{function}: the query is not a vector: {cause}")
                })?);
            }
            (RouteKind::Vector, None) if function == Function::Hybrid => {
                if let Some(vector) = constant_vector(&expr) {
                    return self.vector(vector);
                }
            }
            _ => {}
        }
        let of = expr.get_type(&DFSchema::empty())?;
        if !queries::can_hold(kind, &of) {
            let expected = queries::expected(kind);
            return plan_err!("{function}: the query must be {expected}, but {written} is {of}");
        }
        Ok(Query::Computed(expr))
    }

    fn vector(&self, vector: Vec<f32>) -> Result<Query> {
        if vector.is_empty() {
            return plan_err!("{}: the query vector is empty", self.function);
        }
        Ok(Query::vector(vector))
    }
}

/// As in the routes of paimon-rust, a number may be written as a string.
fn constant_vector(expr: &Expr) -> Option<Vec<f32>> {
    constant_items(expr)?.iter().map(|item| number_text(item)?.parse().ok()).collect()
}

fn text(expr: &ast::Expr) -> Option<&str> {
    match expr {
        ast::Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) => Some(text),
            _ => None,
        },
        _ => None,
    }
}

fn number(expr: &ast::Expr) -> Option<String> {
    match expr {
        ast::Expr::Value(value) => match &value.value {
            Value::Number(digits, _) => Some(digits.replace('_', "")),
            _ => None,
        },
        ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
            Some(format!("-{}", number(expr)?))
        }
        _ => None,
    }
}
