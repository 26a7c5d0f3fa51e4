//! Runs a search: the filter once, then the queries of each partition in batches.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch, is_not_null};
use arrow::datatypes::{Int64Type, Schema};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    StatisticsArgs, execute_stream,
};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};

use super::node::Spec;
use super::searcher::{FILTER_EVALUATIONS, SearchPlan, Searcher};
use crate::native::{Predicate, Rows, Stop, blocking};
use crate::predicate::conjunction;
use crate::{describe, scan};

/// Bounds the memory of one call of the core, in rows found and parameters, unless one query alone
/// has more.
const MAX_ROWS_PER_CALL: i64 = 1 << 20;

type AllowedRows = Shared<BoxFuture<'static, Result<Arc<Rows>, Arc<DataFusionError>>>>;

#[derive(Debug)]
pub struct SearchExec {
    plan: Arc<SearchPlan>,
    queries: Option<Arc<dyn ExecutionPlan>>,
    row_ids: Option<Arc<dyn ExecutionPlan>>,
    /// Shared by all partitions, and started by the first that has a query.
    allowed: OnceLock<AllowedRows>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl SearchExec {
    /// `inputs` holds the queries and then the row ids, each if the search has them.
    pub fn new(plan: Arc<SearchPlan>, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Self {
        let mut inputs = inputs.into_iter();
        let queries = if plan.spec.literal.is_none() { inputs.next() } else { None };
        let mut fields =
            queries.as_ref().map_or(Vec::new(), |plan| plan.schema().fields().to_vec());
        fields.truncate(fields.len().saturating_sub(plan.spec.own_columns()));
        fields.extend(plan.target.iter().cloned());
        let partitions =
            queries.as_ref().map_or(1, |plan| plan.output_partitioning().partition_count());
        Self {
            plan,
            queries,
            row_ids: inputs.next(),
            allowed: OnceLock::new(),
            properties: scan::properties(Arc::new(Schema::new(fields)), partitions),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    fn allowed_rows(&self, task: Arc<TaskContext>) -> AllowedRows {
        let (spec, row_ids) = (self.plan.spec.clone(), self.row_ids.clone());
        let evaluations = MetricBuilder::new(&self.metrics).global_counter(FILTER_EVALUATIONS);
        let has_own_lists = self.plan.allow_lists.is_some();
        let rows = async move {
            let rows = match row_ids {
                Some(plan) => Rows::Listed(collect_row_ids(execute_stream(plan, task)?).await?),
                None if has_own_lists => return Ok(Rows::Passing(Predicate::default())),
                None if spec.pushed.is_empty() || spec.literal.is_some() => {
                    return Ok(Rows::Passing(conjunction(&spec.pushed)));
                }
                None => Rows::Passing(conjunction(&spec.pushed)),
            };
            evaluations.add(1);
            if spec.literal.is_some() {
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
        let mut facts = self.plan.spec.facts();
        facts.push(("fetch", format!("[{}]", self.plan.select().join(", "))));
        describe::write(f, format, self.name(), &facts)
    }
}

impl ExecutionPlan for SearchExec {
    fn name(&self) -> &str {
        self.plan.spec.call.function.operator(self.queries.is_some())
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
        Ok(Arc::new(Self::new(self.plan.clone(), children)))
    }

    fn statistics_from_inputs(
        &self,
        _inputs: &[Arc<Statistics>],
        _args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let rows = match self.queries {
            None => Precision::Inexact(self.plan.spec.k.min(MAX_ROWS_PER_CALL) as usize),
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
                let Spec { call, k, lateral, .. } = &*self.plan.spec;
                let parameters = lateral.per_query.as_ref().map_or(0, |each| each.parameters());
                let per_query = call.rows_per_query(*k).saturating_add(parameters as i64);
                let most = (MAX_ROWS_PER_CALL / per_query).max(1) as usize;
                let least = most.min(task.session_config().batch_size());
                let mut rows = plan.execute(partition, task)?;
                if !lateral.pads {
                    rows = with_queries_only(rows);
                }
                in_batches(rows, least, most).map_ok(Some).boxed()
            }
        };
        let searcher =
            Arc::new(Searcher::new(self.plan.clone(), self.schema(), &self.metrics, partition));
        let found = batches.and_then(move |queries| {
            let (searcher, allowed) = (searcher.clone(), allowed.clone());
            async move {
                let rows = allowed.await.map_err(DataFusionError::Shared)?;
                searcher.search(queries, rows).await
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), found)))
    }
}

/// Drops the rows whose last query is NULL, so that they take no room in a batch.
fn with_queries_only(input: SendableRecordBatchStream) -> SendableRecordBatchStream {
    let schema = input.schema();
    let batches = input.map(|batch| {
        let batch = batch?;
        Ok(filter_record_batch(&batch, &is_not_null(batch.column(batch.num_columns() - 1))?)?)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}

/// The rows in batches of `least` to `most` rows, apart from remainders.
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
