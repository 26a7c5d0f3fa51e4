//! Adds lakesift to a session, and runs statements in it.

use std::sync::Arc;

use datafusion::catalog::MemoryCatalogProvider;
use datafusion::common::{Result, TableReference};
use datafusion::execution::{FunctionRegistry, SendableRecordBatchStream, SessionStateBuilder};
use datafusion::logical_expr::{self, DdlStatement, LogicalPlan, SetVariable};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::FutureExt;

use crate::catalog::{self, Catalog};
use crate::scan::PaimonTable;
use crate::search::{self, Guarded, PlanSearches, Planner, Relations};
use crate::warehouse::Warehouse;
use crate::{settings, syntax};

const CATALOG: &str = "paimon";
/// DataFusion recurses over plans and expressions, and tokio's default is only 2 MiB.
const THREAD_STACK_BYTES: usize = 16 << 20;

/// Adds `vector_search`, the settings and the warehouse's tables to `context`.
///
/// The tables appear in its default catalog and in one named `paimon`. Its query planner is
/// replaced. Call this once for a context.
pub fn register(context: &SessionContext, warehouse: Warehouse) -> Result<()> {
    let mut state = context.state();
    let warehouse = Arc::new(warehouse);
    let default = state.config_options().catalog.default_catalog.clone();
    let session =
        context.catalog(&default).unwrap_or_else(|| Arc::new(MemoryCatalogProvider::new()));
    let catalog = Arc::new(Catalog { warehouse: warehouse.clone(), session });
    let catalogs = [default, CATALOG.to_owned()];
    for name in &catalogs {
        context.register_catalog(name, catalog.clone());
    }

    settings::install(state.config_mut().options_mut());
    state.register_udf(Arc::new(search::vector_from_json()))?;
    state.register_relation_planner(Arc::new(Relations { warehouse, catalogs }))?;
    let mut analyzers: Vec<Arc<dyn AnalyzerRule + Send + Sync>> = vec![Arc::new(PlanSearches)];
    analyzers.extend_from_slice(&state.analyzer().rules);
    let optimizers =
        state.optimizers().iter().map(|rule| Arc::new(Guarded(rule.clone())) as _).collect();
    let state = SessionStateBuilder::new_from_existing(state)
        .with_session_id(context.session_id())
        .with_analyzer_rules(analyzers)
        .with_optimizer_rules(optimizers)
        .with_query_planner(Arc::new(Planner))
        .build();
    *context.state_ref().write() = state;
    Ok(())
}

/// The session of the shell and the Python package. It can also select from `'file.parquet'`.
pub fn connect(warehouse: Warehouse) -> Result<SessionContext> {
    let config = SessionConfig::new()
        .with_default_catalog_and_schema(CATALOG, "default")
        .with_information_schema(true)
        // Else the few rows of one search are handed between threads.
        .set_bool("datafusion.execution.use_row_number_estimates_to_optimize_partitioning", true);
    let context = SessionContext::new_with_config(config);
    register(&context, warehouse)?;
    Ok(context.enable_url_table())
}

/// As [`SessionContext::sql`], which also works. This one keeps every digit of a long number,
/// takes chains of AND and OR of any length, and can RESET lakesift's settings.
pub async fn sql(context: &SessionContext, text: &str) -> Result<DataFrame> {
    execute(context, parse(context, text)?).await
}

fn parse(context: &SessionContext, text: &str) -> Result<Statement> {
    let state = context.state_ref();
    let state = state.read();
    state.sql_to_statement(text, &state.config_options().sql_parser.dialect)
}

/// Runs a statement as [`sql`] does, but skips DataFusion's optimizers if it is one plain search.
pub(crate) async fn rows(
    context: &SessionContext,
    text: &str,
) -> Result<SendableRecordBatchStream> {
    let mut statement = parse(context, text)?;
    syntax::repair(&mut statement)?;
    match plan_directly(context, &statement)? {
        Some(plan) => plan.execute(0, Arc::default()),
        None => execute(context, statement).await?.execute_stream().await,
    }
}

/// It borrows the session's state, since a copy takes as long as a search.
fn plan_directly(
    context: &SessionContext,
    statement: &Statement,
) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let state = context.state_ref();
    let state = state.read();
    let is_query =
        matches!(statement, Statement::Statement(sql) if matches!(**sql, ast::Statement::Query(_)));
    if !is_query || !state.resolve_table_references(statement)?.is_empty() {
        return Ok(None);
    }
    // With no table to look up, planning awaits nothing.
    let plan = state.statement_to_plan(statement.clone()).now_or_never().transpose()?;
    plan.map_or(Ok(None), |plan| search::direct::plan(plan, &state))
}

/// As [`sql`], for a statement that is already parsed.
pub async fn execute(context: &SessionContext, mut statement: Statement) -> Result<DataFrame> {
    use logical_expr::Statement::{Prepare, ResetVariable};
    syntax::repair(&mut statement)?;
    let state = context.state();
    let plan = match state.statement_to_plan(statement).await? {
        LogicalPlan::Statement(ResetVariable(reset)) if settings::is_ours(&reset.variable) => {
            let unset = SetVariable { variable: reset.variable, value: String::new() };
            LogicalPlan::Statement(logical_expr::Statement::SetVariable(unset))
        }
        // DataFusion rewrites these as it stores them, without asking the session's analyzer.
        plan @ (LogicalPlan::Ddl(DdlStatement::CreateView(_))
        | LogicalPlan::Statement(Prepare(_))) => search::rewrite(plan)?,
        // DataFusion would hide the catalog's refusal, and say that there is no such table.
        LogicalPlan::Ddl(DdlStatement::DropTable(drop))
            if is_paimon_table(context, &drop.name).await =>
        {
            return catalog::refuse_to_drop(drop.name.table());
        }
        plan @ (LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)) => plan,
        query => return Ok(DataFrame::new(state, query)),
    };
    context.execute_logical_plan(plan).await
}

async fn is_paimon_table(context: &SessionContext, name: &TableReference) -> bool {
    context.table_provider(name.clone()).await.is_ok_and(|table| table.is::<PaimonTable>())
}

/// A runtime whose stacks suit DataFusion's planner.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(THREAD_STACK_BYTES)
        .enable_all()
        .build()?)
}
