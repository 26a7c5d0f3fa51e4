//! Adds lakesift to a session, and runs statements in it.

use std::sync::Arc;

use datafusion::catalog::MemoryCatalogProvider;
use datafusion::common::tree_node::TransformedResult;
use datafusion::common::{Result, ScalarValue, TableReference, plan_err};
use datafusion::execution::{FunctionRegistry, SendableRecordBatchStream, SessionStateBuilder};
use datafusion::functions_nested::make_array::make_array_udf;
use datafusion::logical_expr::{self, DdlStatement, LogicalPlan, SetVariable};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast;
use futures::FutureExt;

use crate::catalog::{self, Catalog};
use crate::comparisons::CompareAsTheCore;
use crate::json::JsonOperators;
use crate::parameters::{self, Values};
use crate::scan::PaimonTable;
use crate::search::{self, Guarded, PlanSearches, Planner, Relations};
use crate::warehouse::Warehouse;
use crate::{limits, settings, syntax};

const CATALOG: &str = "paimon";
/// DataFusion recurses over plans and expressions, and tokio's default is only 2 MiB.
const THREAD_STACK_BYTES: usize = 16 << 20;

/// Adds the search functions, the settings and the warehouse's tables to `context`.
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
    // paimon-rust has Spark's `array(...)`. The second call keeps `make_array` itself as it was.
    state.register_udf(Arc::new(make_array_udf().as_ref().clone().with_aliases(["array"])))?;
    state.register_udf(make_array_udf())?;
    state.register_expr_planner(Arc::new(JsonOperators))?;
    state.register_relation_planner(Arc::new(Relations { warehouse, catalogs }))?;
    let mut analyzers: Vec<Arc<dyn AnalyzerRule + Send + Sync>> = vec![Arc::new(PlanSearches)];
    analyzers.extend_from_slice(&state.analyzer().rules);
    analyzers.push(Arc::new(CompareAsTheCore));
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
/// takes chains of AND, OR and UNION of any length, and has USE, TEMPORARY and RESET of lakesift's
/// settings.
pub async fn sql(context: &SessionContext, text: &str) -> Result<DataFrame> {
    run(context, parse(context, text)?, Values::default()).await
}

/// As [`sql`], with a value for each `?` of the text, or for `$1`, `$2` and so on.
pub async fn sql_with_params(
    context: &SessionContext,
    text: &str,
    params: Vec<ScalarValue>,
) -> Result<DataFrame> {
    let mut statement = parse(context, text)?;
    let values = parameters::number(&mut statement, params)?;
    run(context, statement, values).await
}

/// Statements for [`execute`]. Unlike DataFusion's parser, it leaves none too deep for the stack.
pub fn parse_script(text: &str) -> Result<Vec<Statement>> {
    limits::with_stack_for(text, || {
        let mut statements = Vec::from(DFParser::parse_sql(text)?);
        statements.iter_mut().try_for_each(syntax::repair)?;
        Ok(statements)
    })
}

fn parse(context: &SessionContext, text: &str) -> Result<Statement> {
    limits::with_stack_for(text, || {
        let state = context.state_ref();
        let state = state.read();
        let mut statement =
            state.sql_to_statement(text, &state.config_options().sql_parser.dialect)?;
        syntax::repair(&mut statement)?;
        Ok(statement)
    })
}

pub(crate) async fn rows(
    context: &SessionContext,
    text: &str,
) -> Result<SendableRecordBatchStream> {
    rows_with_params(context, text, Vec::new()).await
}

/// As [`sql_with_params`], but skips DataFusion's optimizers for one plain search.
pub(crate) async fn rows_with_params(
    context: &SessionContext,
    text: &str,
    params: Vec<ScalarValue>,
) -> Result<SendableRecordBatchStream> {
    let mut statement = parse(context, text)?;
    let values = parameters::number(&mut statement, params)?;
    match plan_directly(context, &statement, &values)? {
        Some(plan) => plan.execute(0, Arc::default()),
        None => run(context, statement, values).await?.execute_stream().await,
    }
}

/// It borrows the session's state, since a copy takes as long as a search.
fn plan_directly(
    context: &SessionContext,
    statement: &Statement,
    values: &Values,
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
    plan.map_or(Ok(None), |plan| search::direct::plan(values.fill(plan)?, &state))
}

/// As [`sql`], for a statement that is already parsed.
pub async fn execute(context: &SessionContext, mut statement: Statement) -> Result<DataFrame> {
    syntax::repair(&mut statement)?;
    run(context, statement, Values::default()).await
}

async fn run(
    context: &SessionContext,
    mut statement: Statement,
    values: Values,
) -> Result<DataFrame> {
    use logical_expr::Statement::{Prepare, ResetVariable};
    if let Statement::Statement(statement) = &mut statement
        && is_done_here(context, statement)?
    {
        return context.execute_logical_plan(LogicalPlan::default()).await;
    }
    let state = context.state();
    let plan = state.statement_to_plan(statement).await?;
    limits::check_depth(&plan)?;
    let plan = match values.fill(plan)? {
        LogicalPlan::Statement(ResetVariable(reset)) if settings::is_ours(&reset.variable) => {
            let unset = SetVariable { variable: reset.variable, value: String::new() };
            LogicalPlan::Statement(logical_expr::Statement::SetVariable(unset))
        }
        // DataFusion rewrites these as it stores them, without asking the session's analyzer.
        plan @ LogicalPlan::Ddl(DdlStatement::CreateView(_)) => {
            search::rewrite(plan, state.config_options())?
        }
        plan @ LogicalPlan::Statement(Prepare(_)) => {
            plan.transform_up_with_subqueries(search::bundle_conditions).data()?
        }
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

/// Handles the statements of paimon-rust that DataFusion refuses. False if it has yet to run one.
fn is_done_here(context: &SessionContext, statement: &mut ast::Statement) -> Result<bool> {
    match statement {
        ast::Statement::Use(target) => use_database(context, target).map(|()| true),
        // Every view and table that SQL makes lasts for the session.
        ast::Statement::CreateTable(table) => {
            table.temporary = false;
            Ok(false)
        }
        ast::Statement::CreateView(view) => {
            view.temporary = false;
            Ok(std::mem::take(&mut view.if_not_exists)
                && context.table_exist(reference(context, &view.name)?)?)
        }
        _ => Ok(false),
    }
}

fn reference(context: &SessionContext, name: &ast::ObjectName) -> Result<TableReference> {
    object_name_to_table_reference(name.clone(), context.enable_ident_normalization())
}

fn use_database(context: &SessionContext, target: &ast::Use) -> Result<()> {
    use ast::Use::{Catalog, Database, Default, Object, Schema};
    let current = context.state_ref().read().config_options().catalog.clone();
    let (catalog, database) = match target {
        Default => (current.default_catalog, "default".to_owned()),
        Catalog(name) => (reference(context, name)?.to_string(), current.default_schema),
        Database(name) | Schema(name) | Object(name) => match reference(context, name)? {
            TableReference::Bare { table } => (current.default_catalog, table.to_string()),
            TableReference::Partial { schema, table } => (schema.to_string(), table.to_string()),
            TableReference::Full { .. } => return plan_err!("USE takes a database, not {name}"),
        },
        _ => return plan_err!("{target} is not supported"),
    };
    if context.catalog(&catalog).and_then(|catalog| catalog.schema(&database)).is_none() {
        return plan_err!("there is no database '{catalog}.{database}'");
    }
    let state = context.state_ref();
    let mut state = state.write();
    let defaults = &mut state.config_mut().options_mut().catalog;
    (defaults.default_catalog, defaults.default_schema) = (catalog, database);
    Ok(())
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
