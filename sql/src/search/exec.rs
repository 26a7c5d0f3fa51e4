//! Runs a search: the filter once, then the queries of each partition in batches.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{concat_batches, filter_record_batch, is_not_null, take};
use arrow::datatypes::{Fields, Int64Type, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, Statistics, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet, RecordOutput,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    StatisticsArgs, execute_stream,
};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};

use super::node::{SCORE, Spec};
use super::queries;
use crate::native::{Rows, Search, Stop, blocking};
use crate::predicate::conjunction;
use crate::{describe, scan};

/// Bounds the memory of one call of the core, unless k alone is larger.
const MAX_ROWS_PER_CALL: i64 = 1 << 20;
const FILTER_EVALUATIONS: &str = "filter_evaluations";
/// The keys of the core's `analysis` report that EXPLAIN ANALYZE shows.
const CORE_COUNTERS: [&str; 11] = [
    FILTER_EVALUATIONS,
    "filter_rows_checked",
    "scalar_index_files",
    "shards_searched",
    "shards_skipped",
    "lists_probed",
    "index_rows_scored",
    "raw_rows_scored",
    "rows_refined",
    "bytes_read",
    "read_requests",
];

type AllowedRows = Shared<BoxFuture<'static, Result<Arc<Rows>, Arc<DataFusionError>>>>;

#[derive(Debug)]
pub struct SearchExec {
    spec: Arc<Spec>,
    /// The columns to fetch, and perhaps `_score`.
    target: Fields,
    queries: Option<Arc<dyn ExecutionPlan>>,
    row_ids: Option<Arc<dyn ExecutionPlan>>,
    /// Shared by all partitions, and started by the first that has a query.
    allowed: OnceLock<AllowedRows>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl SearchExec {
    /// `inputs` holds the queries and then the row ids, each if the search has them.
    pub fn new(spec: Arc<Spec>, target: Fields, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Self {
        let mut inputs = inputs.into_iter();
        let queries = if spec.vector.is_none() { inputs.next() } else { None };
        let mut fields =
            queries.as_ref().map_or(Vec::new(), |plan| plan.schema().fields().to_vec());
        fields.pop();
        fields.extend(target.iter().cloned());
        let partitions =
            queries.as_ref().map_or(1, |plan| plan.output_partitioning().partition_count());
        Self {
            spec,
            target,
            queries,
            row_ids: inputs.next(),
            allowed: OnceLock::new(),
            properties: scan::properties(Arc::new(Schema::new(fields)), partitions),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    fn select(&self) -> Vec<String> {
        self.target.iter().map(|field| field.name().clone()).filter(|name| name != SCORE).collect()
    }

    fn allowed_rows(&self, task: Arc<TaskContext>) -> AllowedRows {
        let (spec, row_ids) = (self.spec.clone(), self.row_ids.clone());
        let evaluations = MetricBuilder::new(&self.metrics).global_counter(FILTER_EVALUATIONS);
        let rows = async move {
            let rows = match row_ids {
                Some(plan) => Rows::Listed(collect_row_ids(execute_stream(plan, task)?).await?),
                None if spec.pushed.is_empty() || spec.vector.is_some() => {
                    return Ok(Rows::Passing(conjunction(&spec.pushed)));
                }
                None => Rows::Passing(conjunction(&spec.pushed)),
            };
            evaluations.add(1);
            if spec.vector.is_some() {
                return Ok(rows);
            }
            let table = spec.version.table.clone();
            blocking(Stop::default(), move |stop| table.prepare(&rows, stop).map(Rows::Prepared))
                .await
        };
        rows.map_ok(Arc::new).map_err(Arc::new).boxed().shared()
    }
}

async fn collect_row_ids(mut batches: SendableRecordBatchStream) -> Result<Vec<i64>> {
    let mut row_ids = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        row_ids.extend_from_slice(batch.column(0).as_primitive::<Int64Type>().values());
    }
    Ok(row_ids)
}

impl DisplayAs for SearchExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let mut facts = self.spec.facts();
        facts.push(("fetch", format!("[{}]", self.select().join(", "))));
        describe::write(f, format, self.name(), &facts)
    }
}

impl ExecutionPlan for SearchExec {
    fn name(&self) -> &str {
        if self.queries.is_some() { "LateralVectorSearchExec" } else { "VectorSearchExec" }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.queries.iter().chain(&self.row_ids).collect()
    }

    /// The core spreads each batch over its own threads.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children().len()]
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.spec.clone(), self.target.clone(), children)))
    }

    fn statistics_from_inputs(
        &self,
        _inputs: &[Arc<Statistics>],
        _args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let rows = match self.queries {
            None => Precision::Inexact(self.spec.k.min(MAX_ROWS_PER_CALL) as usize),
            Some(_) => Precision::Absent,
        };
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let allowed = self.allowed.get_or_init(|| self.allowed_rows(task.clone())).clone();
        let batches = match &self.queries {
            None => stream::iter([Ok(None)]).boxed(),
            Some(plan) => {
                let most = (MAX_ROWS_PER_CALL / self.spec.k).max(1) as usize;
                let least = most.min(task.session_config().batch_size());
                in_batches(plan.execute(partition, task)?, least, most).map_ok(Some).boxed()
            }
        };
        let searcher = Arc::new(Searcher {
            spec: self.spec.clone(),
            select: self.select(),
            schema: self.schema(),
            baseline: BaselineMetrics::new(&self.metrics, partition),
            metrics: self.metrics.clone(),
            partition,
        });
        let found = batches.and_then(move |queries| {
            let (searcher, allowed) = (searcher.clone(), allowed.clone());
            async move {
                let rows = allowed.await.map_err(DataFusionError::Shared)?;
                blocking(Stop::default(), move |stop| searcher.search(queries, &rows, stop)).await
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), found)))
    }
}

/// The rows that have a query, in batches of `least` to `most` rows, apart from remainders.
fn in_batches(
    input: SendableRecordBatchStream,
    least: usize,
    most: usize,
) -> impl Stream<Item = Result<RecordBatch>> {
    let schema = input.schema();
    let gathered =
        stream::try_unfold((input.fuse(), schema), move |(mut input, schema)| async move {
            let (mut batches, mut rows) = (Vec::new(), 0);
            while rows < least
                && let Some(batch) = input.try_next().await?
            {
                let has_query = is_not_null(batch.column(batch.num_columns() - 1))?;
                let batch = filter_record_batch(&batch, &has_query)?;
                rows += batch.num_rows();
                batches.push(batch);
            }
            let batch = concat_batches(&schema, &batches)?;
            let slices =
                (0..rows).step_by(most).map(move |at| Ok(batch.slice(at, most.min(rows - at))));
            Ok::<_, DataFusionError>((rows > 0).then(|| (stream::iter(slices), (input, schema))))
        });
    gathered.try_flatten()
}

/// The work of one partition.
struct Searcher {
    spec: Arc<Spec>,
    select: Vec<String>,
    schema: SchemaRef,
    baseline: BaselineMetrics,
    metrics: ExecutionPlanMetricsSet,
    partition: usize,
}

impl Searcher {
    /// `queries` is absent in the literal form.
    fn search(
        &self,
        queries: Option<RecordBatch>,
        rows: &Rows,
        stop: &Stop,
    ) -> Result<RecordBatch> {
        let spec = &self.spec;
        let (left, flat) = match queries.as_ref().and_then(|batch| batch.columns().split_last()) {
            Some((vectors, left)) => (left, Some(queries::flatten(vectors)?)),
            None => (&[][..], None),
        };
        let literal = spec.vector.as_deref().unwrap_or_default();
        let (values, dimension) = flat
            .as_ref()
            .map_or((literal, literal.len()), |(values, dimension)| (values, *dimension));
        let run = spec.run.unwrap_or_default();
        let search = Search {
            column: &spec.column,
            values,
            dimension,
            k: spec.k,
            rows,
            select: &self.select,
            effort: run.effort,
        };
        if run.analyze {
            self.count(&search, stop)?;
        }

        let _timer = self.baseline.elapsed_compute().timer();
        let found = spec.version.table.search(&search, stop)?;
        let (query, fetched) = (found.column(0), &found.columns()[1..]);
        let left = left.iter().map(|column| take(column, query, None));
        let mut columns = left.collect::<Result<Vec<_>, _>>()?;
        // `_score` comes last, and is wanted only if the schema has room for it.
        columns.extend(fetched.iter().take(self.schema.fields().len() - columns.len()).cloned());
        let options = RecordBatchOptions::new().with_row_count(Some(query.len()));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        Ok(batch.record_output(&self.baseline))
    }

    fn count(&self, search: &Search, stop: &Stop) -> Result<()> {
        let add = |name, amount| {
            MetricBuilder::new(&self.metrics).counter(name, self.partition).add(amount)
        };
        add("queries", search.values.len() / search.dimension);
        add("query_batches", 1);
        let analysis = self.spec.version.table.analyze(search, stop)?;
        for name in CORE_COUNTERS {
            let Some(amount) = analysis[name].as_u64() else {
                return internal_err!("the report of a search has no counter {name}");
            };
            add(name, amount as usize);
        }
        Ok(())
    }
}
