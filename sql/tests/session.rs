//! lakesift in a session that its user made, through DataFusion's own `sql`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::DFParser;
use lakesift_sql::{Error, ErrorKind, Warehouse};
use serde_json::Value;

const TABLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/tables");

async fn ids(context: &SessionContext, sql: &str) -> Result<Value> {
    let batches = context.sql(sql).await?.collect().await?;
    let columns = batches.iter().map(|batch| batch.column(0).as_primitive::<Int64Type>());
    Ok(columns.flat_map(|ids| ids.values().to_vec()).collect())
}

async fn check_cases(context: &SessionContext) -> Result<()> {
    context.sql("CREATE TABLE mine AS VALUES (7)").await?;
    let warehouse = Path::new(env!("CARGO_TARGET_TMPDIR"));
    fs::remove_file(warehouse.join("db.db")).ok();
    symlink(TABLES, warehouse.join("db.db"))?;
    lakesift_sql::register(context, Warehouse::new(&warehouse.to_string_lossy(), Vec::new())?)?;
    assert_eq!(ids(context, "SELECT * FROM mine").await?, Value::from([7]));

    context.sql("SET 'lakesift.exact' = true").await?;
    let cases: Value = fs::read_to_string(format!("{TABLES}/plain.cases.json"))?.parse().unwrap();
    for case in cases["cases"].as_array().unwrap() {
        let (vector, k) = (&case["vector"], &case["k"]);
        let filter = case["where"].as_str().unwrap_or("true");
        let literal = format!(
            "SELECT id FROM vector_search('db.plain', 'embedding', '{vector}', {k}) WHERE {filter}"
        );
        let lateral = format!(
            "SELECT id FROM (SELECT {vector} AS v) q \
             CROSS JOIN LATERAL vector_search('paimon.db.plain', 'embedding', q.v, {k}) r \
             WHERE {filter}"
        );
        for query in [literal, lateral] {
            assert_eq!(ids(context, &query).await?, case["ids"], "{query}");
            context.sql(&format!("CREATE OR REPLACE VIEW found AS {query}")).await?;
            assert_eq!(ids(context, "SELECT id FROM found").await?, case["ids"], "{query}");
        }
    }

    let error =
        context.sql("SELECT * FROM vector_search('db.nope', 'v', [1], 1)").await.unwrap_err();
    assert!(matches!(error.find_root(), DataFusionError::Plan(text) if text.contains("db.nope")));
    Ok(())
}

#[test]
fn a_users_session_gains_vector_search() -> Result<()> {
    lakesift_sql::runtime()?.block_on(check_cases(&SessionContext::new()))
}

/// The crate's public names and types. One may be added here, and none removed or changed.
#[test]
fn the_public_interface_stays() -> Result<()> {
    use ErrorKind::*;
    let _: fn(&lakesift_sql::datafusion::prelude::SessionContext, Warehouse) -> Result<()> =
        lakesift_sql::register;
    let kinds = [InvalidArgument, NotFound, Corrupt, Unsupported, Conflict, Io, Cancelled];
    let kinds = kinds.into_iter().chain([OutOfMemory, Internal]);
    assert!(kinds.map(|kind| kind as i32).eq(1..=9));

    let storage: Vec<(String, String)> = Vec::new();
    let context: SessionContext = lakesift_sql::connect(Warehouse::new(TABLES, storage)?)?;
    let runtime: tokio::runtime::Runtime = lakesift_sql::runtime()?;
    let statement = DFParser::parse_sql("SELECT 1")?.remove(0).unwrap();
    let rows: DataFrame = runtime.block_on(lakesift_sql::execute(&context, statement))?;
    assert_eq!(runtime.block_on(rows.count())?, 1);
    let params = vec![ScalarValue::from(3_i64)];
    let rows = lakesift_sql::sql_with_params(&context, "SELECT * FROM range(9) LIMIT ?", params);
    assert_eq!(runtime.block_on(runtime.block_on(rows)?.count())?, 3);
    assert_eq!(lakesift_sql::parse_script("SELECT 1; SELECT 2")?.len(), 2);
    let failure = runtime.block_on(lakesift_sql::sql(&context, "SELECT nope")).unwrap_err();
    let Error { kind, message, .. } = Error::cause_of(&failure);
    assert!(kind == InvalidArgument && message.contains("nope"));
    Ok(())
}
