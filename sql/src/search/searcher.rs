//! Searches for one batch of queries, and joins the rows found to the left side.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{concat_batches, take, take_arrays};
use arrow::datatypes::{DataType, Field, Fields, SchemaBuilder, SchemaRef};
use datafusion::common::{Result, internal_err};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, RecordOutput,
};

use super::allow_lists::AllowLists;
use super::node::Spec;
use super::queries;
use super::steps::{Compiled, in_query_order, numbers_of};
use crate::native::{Rows, Search, Stop, blocking};

pub const FILTER_EVALUATIONS: &str = "filter_evaluations";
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

/// What the partitions of a search share.
#[derive(Debug)]
pub struct SearchPlan {
    pub spec: Arc<Spec>,
    /// The columns to fetch, and perhaps scores.
    pub target: Fields,
    pub steps: Vec<Compiled>,
    pub allow_lists: Option<AllowLists>,
}

impl SearchPlan {
    pub fn select(&self) -> Vec<String> {
        let names = self.target.iter().map(|field| field.name().clone());
        names.filter(|name| !self.spec.call.is_ranking_score(name)).collect()
    }

    /// The columns of the target, from a result of the core.
    fn fetched(&self, found: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let [_query, selected @ .., score] = found.columns() else {
            return internal_err!("the result of a search has no score");
        };
        let mut selected = selected.iter();
        let columns = self.target.iter().filter_map(|field| {
            if self.spec.call.is_ranking_score(field.name()) {
                Some(score)
            } else {
                selected.next()
            }
        });
        Ok(columns.cloned().collect())
    }
}

/// The work of one partition.
pub struct Searcher {
    plan: Arc<SearchPlan>,
    select: Vec<String>,
    schema: SchemaRef,
    /// That of the numbered rows of `steps`.
    numbered: SchemaRef,
    baseline: BaselineMetrics,
    metrics: ExecutionPlanMetricsSet,
    partition: usize,
}

/// The columns of some rows of the left side. The literal form has one row, and no columns.
#[derive(Default)]
struct Batch {
    left: Vec<ArrayRef>,
    blanks: Vec<ArrayRef>,
    key: Vec<ArrayRef>,
    /// A column for each route.
    queries: Vec<ArrayRef>,
}

impl Batch {
    fn new(rows: &RecordBatch, spec: &Spec) -> Self {
        let mut left = rows.columns().to_vec();
        let mut blanks = left.split_off(left.len() - spec.own_columns());
        let queries = blanks.split_off(blanks.len() - spec.call.routes.len());
        let key = blanks.split_off(spec.lateral.per_query.as_ref().map_or(0, |each| each.blanks()));
        Self { left, blanks, key, queries }
    }

    fn len(&self) -> usize {
        self.queries.first().map_or(1, |queries| queries.len())
    }

    /// The positions of the rows that have a query for every route.
    fn queries(&self) -> UInt32Array {
        let nulls = self.queries.iter().fold(None, |nulls, queries| {
            NullBuffer::union(nulls.as_ref(), queries.logical_nulls().as_ref())
        });
        let rows =
            (0..self.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        rows.map(|row| row as u32).collect()
    }
}

impl Searcher {
    pub fn new(
        plan: Arc<SearchPlan>,
        schema: SchemaRef,
        metrics: &ExecutionPlanMetricsSet,
        partition: usize,
    ) -> Self {
        let mut numbered = SchemaBuilder::from(schema.fields());
        numbered.push(Field::new("", DataType::UInt32, false));
        Self {
            select: plan.select(),
            plan,
            schema,
            numbered: Arc::new(numbered.finish()),
            baseline: BaselineMetrics::new(metrics, partition),
            metrics: metrics.clone(),
            partition,
        }
    }

    /// `left` is absent in the literal form. `allowed` is what all queries allow.
    pub async fn search(
        self: Arc<Self>,
        left: Option<RecordBatch>,
        allowed: Arc<Rows>,
    ) -> Result<RecordBatch> {
        let batch =
            Arc::new(left.map_or_else(Batch::default, |rows| Batch::new(&rows, &self.plan.spec)));
        let found = match &self.plan.allow_lists {
            Some(lists) => self.find_by_key(&batch, lists).await?,
            None => self.find_each(&batch, vec![(batch.queries(), allowed)]).await?,
        };
        let mut rows = in_query_order(&concat_batches(&self.numbered, &found)?, Vec::new())?;
        for step in &self.plan.steps {
            rows = step.apply(&rows)?;
        }
        if self.plan.spec.lateral.pads {
            rows = self.padded(&batch, rows)?;
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
        let columns = rows.columns()[..self.schema.fields().len()].to_vec();
        let rows = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        Ok(rows.record_output(&self.baseline))
    }

    /// Searches once for the queries of each key, among the rows that the key allows.
    async fn find_by_key(
        self: &Arc<Self>,
        batch: &Arc<Batch>,
        lists: &AllowLists,
    ) -> Result<Vec<RecordBatch>> {
        let groups = AllowLists::group(&batch.key, &batch.queries())?;
        let (mut found, mut rest, mut at_once) = (Vec::new(), &groups[..], groups.len());
        while !rest.is_empty() {
            let row_ids = lists.of_first(&batch.key, &rest[..at_once.min(rest.len())]).await?;
            at_once = row_ids.len();
            self.add(FILTER_EVALUATIONS, at_once);
            let calls = rest.iter().zip(row_ids);
            let calls =
                calls.map(|(queries, ids)| (queries.clone().into(), Arc::new(Rows::Listed(ids))));
            found.extend(self.find_each(batch, calls.collect()).await?);
            rest = &rest[at_once..];
        }
        Ok(found)
    }

    async fn find_each(
        self: &Arc<Self>,
        batch: &Arc<Batch>,
        calls: Vec<(UInt32Array, Arc<Rows>)>,
    ) -> Result<Vec<RecordBatch>> {
        let (searcher, batch) = (self.clone(), batch.clone());
        blocking(Stop::default(), move |stop| {
            let calls = calls.iter().filter(|(queries, _)| !queries.is_empty());
            calls.map(|(queries, rows)| searcher.find(&batch, queries, rows, stop)).collect()
        })
        .await
    }

    /// One call of the core, for the queries at some ascending positions. Gives numbered rows.
    fn find(
        &self,
        batch: &Batch,
        chosen: &UInt32Array,
        rows: &Rows,
        stop: &Stop,
    ) -> Result<RecordBatch> {
        let spec = &self.plan.spec;
        let call = &spec.call;
        let computed = call.routes.iter().zip(&batch.queries).map(|(route, all)| {
            let column = if all.len() == chosen.len() { all } else { &take(all, chosen, None)? };
            queries::read(call.function, route.kind, column)
        });
        let computed = computed.collect::<Result<Vec<_>>>()?;
        let each = spec.lateral.per_query.as_ref();
        let filters = each.map(|each| each.filters(call.function, &batch.blanks, chosen));
        let run = spec.run.unwrap_or_default();
        let search = Search {
            routes: &call.routes,
            queries: spec.literal.as_deref().unwrap_or(&computed),
            fusion: call.ranker,
            k: spec.k,
            rows,
            filters: filters.transpose()?.flatten(),
            select: &self.select,
            effort: run.effort,
        };
        if run.analyze {
            self.count(&search, stop)?;
        }

        let _timer = self.baseline.elapsed_compute().timer();
        let found = spec.version.table.search(&search, stop)?;
        let fetched = self.plan.fetched(&found)?.into_iter();
        self.join(batch, take(chosen, found.column(0), None)?, fetched)
    }

    fn join(
        &self,
        batch: &Batch,
        numbers: ArrayRef,
        right: impl Iterator<Item = ArrayRef>,
    ) -> Result<RecordBatch> {
        let mut columns = take_arrays(&batch.left, &numbers, None)?;
        columns.extend(right.chain([numbers]));
        Ok(RecordBatch::try_new(self.numbered.clone(), columns)?)
    }

    /// Adds a row for each left row that has none.
    fn padded(&self, batch: &Batch, rows: RecordBatch) -> Result<RecordBatch> {
        let is_unmatched = |row: &u32| numbers_of(&rows).binary_search(row).is_err();
        let unmatched: UInt32Array = (0..batch.len() as u32).filter(is_unmatched).collect();
        let count = unmatched.len();
        let nulls = self.plan.target.iter().map(|field| new_null_array(field.data_type(), count));
        let padding = self.join(batch, Arc::new(unmatched), nulls)?;
        in_query_order(&concat_batches(&self.numbered, [&rows, &padding])?, Vec::new())
    }

    fn add(&self, counter: &'static str, amount: usize) {
        MetricBuilder::new(&self.metrics).counter(counter, self.partition).add(amount);
    }

    fn count(&self, search: &Search, stop: &Stop) -> Result<()> {
        self.add("queries", search.query_count());
        self.add("query_batches", 1);
        let analysis = self.plan.spec.version.table.analyze(search, stop)?;
        for name in CORE_COUNTERS {
            let Some(amount) = analysis[name].as_u64() else {
                return internal_err!("the report of a search has no counter {name}");
            };
            self.add(name, amount as usize);
        }
        Ok(())
    }
}
