//! Plans `SELECT columns FROM a_search(literals) WHERE what the core takes` by itself.
//!
//! DataFusion's optimizers would arrive at the same operators, in several times the search's time.

use std::sync::Arc;

use datafusion::common::{Column, DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::expressions;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::exec::SearchExec;
use super::node::{Run, SearchNode, Spec};
use super::rules::{recheck, rewrite};
use super::searcher::SearchPlan;

/// `plan` comes straight from SQL, so that its search already has the statement's snapshot.
pub fn plan(plan: LogicalPlan, state: &SessionState) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let LogicalPlan::Projection(select) = rewrite(plan, state.config_options())? else {
        return Ok(None);
    };
    let from = match select.input.as_ref() {
        LogicalPlan::SubqueryAlias(alias) => &alias.input,
        other => other,
    };
    let search = SearchNode::open(from)
        .filter(|search| search.spec.literal.is_some() && search.spec.evaluated.is_empty());
    let selected: Option<Vec<_>> = select.expr.iter().map(column_of).collect();
    let (Some(search), Some(selected)) = (search, selected) else {
        return Ok(None);
    };

    let recheck = recheck(search)?;
    let tested = recheck.as_ref().map(Expr::column_refs).unwrap_or_default();
    let is_used = |name: &str| selected.iter().chain(&tested).any(|column| column.name == name);
    let fetched = search.inputs.target.schema().iter().filter(|(_, field)| is_used(field.name()));
    let fetched = fetched.map(|(table, field)| (table.cloned(), field.clone())).collect();
    let fetched = DFSchema::new_with_metadata(fetched, select.schema.metadata().clone())?;

    let run = Run { effort: search.spec.effort(state.config_options())?, analyze: false };
    let spec = Arc::new(Spec { k: search.k()?, run: Some(run), ..Spec::clone(&search.spec) });
    let plan =
        SearchPlan { spec, target: fetched.fields().clone(), steps: Vec::new(), allow_lists: None };
    let mut rows: Arc<dyn ExecutionPlan> = Arc::new(SearchExec::new(Arc::new(plan), Vec::new()));
    if let Some(recheck) = recheck {
        rows = Arc::new(FilterExec::try_new(state.create_physical_expr(recheck, &fetched)?, rows)?);
    }
    let columns = selected.iter().zip(select.schema.fields()).map(|(column, field)| {
        Ok((expressions::col(&column.name, fetched.as_arrow())?, field.name().clone()))
    });
    Ok(Some(Arc::new(ProjectionExec::try_new(columns.collect::<Result<Vec<_>>>()?, rows)?)))
}

fn column_of(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::Alias(alias) => alias.expr.try_as_col(),
        _ => expr.try_as_col(),
    }
}
