//! Plans what a FROM clause names: a call of a search function, or a table at an earlier snapshot.

use std::sync::Arc;

use datafusion::common::{Result, TableReference, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, ObjectName, TableFactor};

use super::arguments::{Arguments, positional};
use super::call::{Call, Function};
use super::node::{Inputs, SearchNode, Spec};
use super::queries::{self, Query};
use super::{lateral, outer_names, routes};
use crate::limits;
use crate::native::{Route, RouteKind};
use crate::scan::PaimonTable;
use crate::warehouse::{Version, Warehouse};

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
                if Function::named(name).is_some() =>
            {
                return plan_err!("{name} does not support WITH ORDINALITY");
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
        let plan = match (args, Function::named(name)) {
            (None, _) => earlier_table(name, context)?,
            (Some(args), Some(function)) => {
                let alias = alias.as_ref().map(|alias| context.normalize_ident(alias.name.clone()));
                let name = TableReference::bare(alias.unwrap_or_else(|| function.to_string()));
                let search = self.search(function, args, name, context)?;
                let is_lateral = matches!(relation, TableFactor::Function { lateral: true, .. });
                Some(if is_lateral { lateral::mark(search)? } else { search })
            }
            (Some(_), None) => None,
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
        function: Function,
        args: &[FunctionArg],
        name: TableReference,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let args = positional(function, args)?;
        let mut arguments = Arguments { function, context };
        let table = arguments.name(args[0], "table")?;
        let version = self.version(function, &table, arguments.context)?;
        let (call, queries) = read_call(&mut arguments, &version, &args)?;
        let (k, parameter_k) = arguments.k(args[3])?;
        let literal: Option<Arc<[_]>> = queries.iter().map(Query::as_literal).collect();
        // Otherwise one row holds the queries. If they refer to a lateral join's left side,
        // `lateral` puts that side in place of the row.
        let one_row =
            || LogicalPlanBuilder::empty(true).project(queries::as_columns(queries))?.build();
        let queries = literal.is_none().then(one_row).transpose()?;
        let target = SearchNode::target(&version, &call, name)?;
        let (call, (pushed, evaluated, lateral, after)) = (Arc::new(call), Default::default());
        SearchNode::plan(
            Spec { version, call, k, literal, pushed, evaluated, lateral, after, run: None },
            Inputs { queries, target, row_ids: None, k: parameter_k },
        )
    }

    fn version(
        &self,
        function: Function,
        name: &str,
        context: &dyn RelationPlannerContext,
    ) -> Result<Version> {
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
            None => plan_err!("{function}: the warehouse has no table '{name}'"),
        }
    }
}

/// Also returns the query of each route.
fn read_call(
    arguments: &mut Arguments,
    version: &Version,
    args: &[&ast::Expr],
) -> Result<(Call, Vec<Query>)> {
    let function = arguments.function;
    let kind = match function {
        Function::Vector => RouteKind::Vector,
        Function::FullText => RouteKind::Text,
        Function::Hybrid => {
            let mut all = routes::read(arguments, version, RouteKind::Vector, args[1])?;
            all.extend(routes::read(arguments, version, RouteKind::Text, args[2])?);
            if all.is_empty() {
                return plan_err!("{function} needs at least one route");
            }
            let ranker = routes::ranker(arguments, args.get(4).copied())?;
            let (routes, queries) = all.into_iter().unzip();
            return Ok((Call::new(function, routes, Some(ranker)), queries));
        }
    };
    let column = arguments.name(args[1], "column")?;
    let route = Route::new(kind, arguments.column(version, kind, &column)?);
    Ok((Call::new(function, vec![route], None), vec![arguments.query(kind, args[2])?]))
}
