//! Selecting from a table.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, SchemaBuilder, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, project_schema};
use datafusion::datasource::DefaultTableSource;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableSource, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};

use crate::describe;
use crate::native::{Reader, Rows, Stop, blocking};
use crate::predicate::{Pushed, conjunction, translate};
use crate::warehouse::Version;

pub const ROW_ID: &str = "_ROW_ID";

#[derive(Clone, Debug)]
pub struct PaimonTable {
    pub version: Version,
    /// Whether `version` is the running statement's snapshot, and not only the one planned with.
    pub pinned: bool,
    schema: SchemaRef,
    /// Filters that hold for every scan.
    within: Vec<Arc<Pushed>>,
}

impl PaimonTable {
    pub fn new(version: Version) -> Self {
        Self { schema: version.schema.clone(), version, pinned: false, within: Vec::new() }
    }

    /// The rows that pass `within`, with some `nested` fields and their ids as more columns.
    pub fn with_row_ids(version: Version, within: Vec<Arc<Pushed>>, nested: Vec<Field>) -> Self {
        let mut schema = SchemaBuilder::from(version.schema.fields());
        schema.extend(nested);
        schema.push(Field::new(ROW_ID, DataType::Int64, false));
        Self { version, pinned: true, schema: Arc::new(schema.finish()), within }
    }

    pub fn behind(source: &dyn TableSource) -> Option<&Self> {
        source.downcast_ref::<DefaultTableSource>()?.table_provider.downcast_ref()
    }

    pub fn pinned_to(&self, version: Version) -> Self {
        Self { version, pinned: true, ..self.clone() }
    }
}

#[async_trait]
impl TableProvider for PaimonTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match translate(filter, &self.version.schema) {
            None => TableProviderFilterPushDown::Unsupported,
            Some(pushed) if pushed.recheck => TableProviderFilterPushDown::Inexact,
            Some(_) => TableProviderFilterPushDown::Exact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut pushed = self.within.clone();
        for filter in filters {
            // The optimizer may have rewritten a filter since it was accepted.
            let Some(filter) = translate(filter, &self.version.schema) else {
                return datafusion::common::internal_err!("the scan cannot apply {filter}");
            };
            pushed.push(Arc::new(filter));
        }
        let properties = properties(project_schema(&self.schema, projection.as_ref())?, 1);
        Ok(Arc::new(ScanExec { version: self.version.clone(), pushed, limit, properties }))
    }
}

/// For an operator that awaits the core. It yields while it waits, so it counts as cooperative.
pub fn properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let properties = PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    );
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

#[derive(Debug)]
struct ScanExec {
    version: Version,
    pushed: Vec<Arc<Pushed>>,
    limit: Option<usize>,
    properties: Arc<PlanProperties>,
}

impl ScanExec {
    fn select(&self) -> Vec<String> {
        self.schema().fields().iter().map(|field| field.name().clone()).collect()
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let mut facts = vec![
            ("table", self.version.name.clone()),
            ("snapshot", self.version.snapshot_text()),
            ("columns", format!("[{}]", self.select().join(", "))),
            ("filters", describe::as_bare_sql(self.pushed.iter().map(|pushed| &pushed.expr))),
        ];
        facts.extend(self.limit.map(|limit| ("limit", limit.to_string())));
        describe::write(f, format, self.name(), &facts)
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "PaimonScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        _partition: usize,
        _task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (table, limit, select) = (self.version.table.clone(), self.limit, self.select());
        let rows = Rows::Passing(conjunction(&self.pushed));
        let batches = if select.is_empty() {
            let count = blocking(Stop::default(), move |stop| table.count(&rows, stop));
            let batch = count.map_ok(move |count| (Vec::new(), count.min(limit.unwrap_or(count))));
            stream::once(batch).boxed()
        } else {
            let reader =
                blocking(Stop::default(), move |stop| table.scan(&rows, &select, limit, stop));
            let batches = reader.map_ok(batches_of).try_flatten_stream();
            batches.map_ok(|batch| (batch.columns().to_vec(), batch.num_rows())).boxed()
        };
        let schema = self.schema();
        let batches = batches.map(move |batch| {
            let (columns, rows) = batch?;
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

fn batches_of(reader: Reader) -> impl Stream<Item = Result<RecordBatch>> {
    stream::try_unfold(reader, |mut reader| {
        blocking(reader.stop.clone(), move |_| Ok(reader.read()?.map(|batch| (batch, reader))))
    })
}
