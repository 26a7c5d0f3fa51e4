//! Plans what a FROM clause names: a call of `vector_search`, or a table at an earlier snapshot.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, ObjectName, TableFactor, UnaryOperator, Value,
};

use super::node::{Inputs, QUERY, Spec, VectorSearch, parse_k};
use super::{lateral, outer_names, queries};
use crate::error::Error;
use crate::limits;
use crate::native::vector_from_text;
use crate::scan::PaimonTable;
use crate::warehouse::{Version, Warehouse};

const FUNCTION: &str = "vector_search";

pub fn is_vector_search(name: &ObjectName) -> bool {
    name.to_string().eq_ignore_ascii_case(FUNCTION)
}

#[derive(Debug)]
pub struct Relations {
    pub warehouse: Arc<Warehouse>,
    /// The names of the catalogs that show the warehouse.
    pub catalogs: [String; 2],
}

impl RelationPlanner for Relations {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Derived { lateral: true, mut subquery, alias, sample } = relation {
            outer_names::repair(&mut subquery, context);
            let plain = TableFactor::Derived { lateral: false, subquery, alias: None, sample };
            let plan = lateral::mark(context.plan(plain)?)?;
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))));
        }
        let (name, args, alias) = match &relation {
            // Some dialects parse it, and DataFusion would then answer from the newest snapshot.
            TableFactor::Table { name, version: Some(version), .. }
                if paimon_table(name, context)?.is_some() =>
            {
                return plan_err!("{version} is not supported; use SET 'paimon.scan.version'");
            }
            TableFactor::Table { name, args: Some(_), with_ordinality: true, .. }
            | TableFactor::Function { name, with_ordinality: true, .. }
                if is_vector_search(name) =>
            {
                return plan_err!("{FUNCTION} does not support WITH ORDINALITY");
            }
            TableFactor::Table { name, args, alias, .. } => {
                (name, args.as_ref().map(|call| &call.args), alias)
            }
            TableFactor::Function { name, args, alias, .. } => (name, Some(args), alias),
            _ => return Ok(RelationPlanning::Original(Box::new(relation))),
        };
        if let Some(cte) = context
            .object_name_to_table_reference(name.clone())
            .ok()
            .and_then(|name| context.get_cte(&name))
        {
            // Planning a chain of CTEs takes quadratic time, so one that is too long ends here.
            limits::check_depth(cte)?;
        }
        let plan = match args {
            None => earlier_table(name, context)?,
            Some(args) if is_vector_search(name) => {
                let alias = alias.as_ref().map(|alias| context.normalize_ident(alias.name.clone()));
                let name = TableReference::bare(alias.as_deref().unwrap_or(FUNCTION));
                let search = self.search(args, name, context)?;
                let is_lateral = matches!(relation, TableFactor::Function { lateral: true, .. });
                Some(if is_lateral { lateral::mark(search)? } else { search })
            }
            Some(_) => None,
        };
        Ok(match plan {
            Some(plan) => {
                RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.clone())))
            }
            None => RelationPlanning::Original(Box::new(relation)),
        })
    }
}

fn paimon_table(
    name: &ObjectName,
    context: &dyn RelationPlannerContext,
) -> Result<Option<(TableReference, Version)>> {
    let name = context.object_name_to_table_reference(name.clone())?;
    if context.get_cte(&name).is_none()
        && let Ok(source) = context.context_provider().get_table_source(name.clone())
        && let Some(table) = PaimonTable::behind(source.as_ref())
    {
        return Ok(Some((name, table.version.clone())));
    }
    Ok(None)
}

/// The catalog does not see the session's settings, and an earlier snapshot may have other columns.
fn earlier_table(
    name: &ObjectName,
    context: &dyn RelationPlannerContext,
) -> Result<Option<LogicalPlan>> {
    if let Some((name, newest)) = paimon_table(name, context)?
        && let Some(version) = newest.travel(context.context_provider().options())?
    {
        let source = provider_as_source(Arc::new(PaimonTable::new(version)));
        return LogicalPlanBuilder::scan(name, source, None)?.build().map(Some);
    }
    Ok(None)
}

impl Relations {
    fn search(
        &self,
        args: &[FunctionArg],
        name: TableReference,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let args = args.iter().map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
            _ => plan_err!("{FUNCTION} takes its arguments by position, not as {arg}"),
        });
        let args = args.collect::<Result<Vec<_>>>()?;
        let [table, column, query, k] = args[..] else {
            return plan_err!(
                "{FUNCTION} takes 4 arguments (table, column, query vector, k), not {}",
                args.len()
            );
        };
        let version = self.version(required_text(table, "table")?, context)?;
        let column = vector_column(&version, required_text(column, "column")?)?;
        let parameter_k = if number(k).is_none() { parameter(k, context) } else { None };
        let k = if parameter_k.is_some() { 0 } else { parse_k(number(k), k)? };
        let vector = literal_vector(query)?;
        let queries = if vector.is_none() { Some(computed_query(query, context)?) } else { None };
        let target = VectorSearch::target(&version, name)?;
        let (pushed, evaluated, lateral, after) = Default::default();
        VectorSearch::plan(
            Spec { version, column, k, vector, pushed, evaluated, lateral, after, run: None },
            Inputs { queries, target, row_ids: None, k: parameter_k },
        )
    }

    fn version(&self, name: &str, context: &dyn RelationPlannerContext) -> Result<Version> {
        let config = context.context_provider().options();
        // As in paimon-rust, a part needs no quotes unless it holds a dot.
        let reference = match name.split('.').collect::<Vec<_>>()[..] {
            _ if name.contains(['"', '`']) => TableReference::parse_str_normalized(name, true),
            [catalog, database, table] => TableReference::full(catalog, database, table),
            [database, table] => TableReference::partial(database, table),
            _ => TableReference::bare(name),
        };
        let is_ours =
            reference.catalog().is_none_or(|name| self.catalogs.iter().any(|our| our == name));
        let database = reference.schema().unwrap_or(&config.catalog.default_schema);
        match if is_ours { self.warehouse.find(database, reference.table())? } else { None } {
            Some(newest) => Ok(newest.travel(config)?.unwrap_or(newest)),
            None => plan_err!("{FUNCTION}: the warehouse has no table '{name}'"),
        }
    }
}

fn vector_column(version: &Version, name: &str) -> Result<String> {
    let is_vector = |of: &DataType| matches!(of, DataType::List(item) if item.data_type() == &DataType::Float32);
    let vectors = version.schema.fields().iter().filter(|field| is_vector(field.data_type()));
    let names: Vec<&str> = vectors.map(|field| field.name().as_str()).collect();
    let similar: Vec<_> = names.iter().filter(|other| other.eq_ignore_ascii_case(name)).collect();
    match similar[..] {
        [only] => Ok((*only).to_owned()),
        _ if names.contains(&name) => Ok(name.to_owned()),
        _ => plan_err!(
            "{FUNCTION}: {} has no vector column '{name}'; it has [{}]",
            version.name,
            names.join(", ")
        ),
    }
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

fn required_text<'a>(expr: &'a ast::Expr, what: &str) -> Result<&'a str> {
    text(expr).ok_or_else(|| {
        plan_datafusion_err!("{FUNCTION}: the {what} must be a name in single quotes, not {expr}")
    })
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

/// The expression, if it uses a parameter.
fn parameter(expr: &ast::Expr, context: &mut dyn RelationPlannerContext) -> Option<Expr> {
    let expr = context.sql_to_expr(expr.clone(), &DFSchema::empty()).ok()?;
    expr.exists(|expr| Ok(matches!(expr, Expr::Placeholder(_)))).ok()?.then_some(expr)
}

/// A string, or an array of plain numbers, which is read here at a fraction of DataFusion's cost.
fn literal_vector(query: &ast::Expr) -> Result<Option<Arc<[f32]>>> {
    let vector: Option<Vec<f32>> = match (query, text(query)) {
        (_, Some(text)) => Some(vector_from_text(text).map_err(|error| {
            plan_datafusion_err!(
                "{FUNCTION}: the query is not a vector: {}",
                Error::cause_of(&error)
            )
        })?),
        (ast::Expr::Array(array), _) => {
            array.elem.iter().map(|item| number(item)?.parse().ok()).collect()
        }
        _ => None,
    };
    if vector.as_ref().is_some_and(Vec::is_empty) {
        return plan_err!("{FUNCTION}: the query vector is empty");
    }
    Ok(vector.map(Into::into))
}

/// One row that holds the query. If that refers to a lateral join's left side, `lateral` puts that
/// side in place of the row.
fn computed_query(
    query: &ast::Expr,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let no_columns = DFSchema::empty();
    let mut repaired = query.clone();
    outer_names::repair(&mut repaired, context);
    let expr = context.sql_to_expr(repaired, &no_columns)?;
    let of = expr.get_type(&no_columns)?;
    if !queries::can_hold_vectors(&of) {
        return plan_err!(
            "{FUNCTION}: the query must be an array of numbers or a JSON string, but {query} is {of}"
        );
    }
    LogicalPlanBuilder::empty(true).project([expr.alias(QUERY)])?.build()
}
