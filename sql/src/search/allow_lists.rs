//! Has DataFusion find the rows that each query allows, where the core cannot.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{Int64Type, UInt32Type};
use arrow::row::{RowConverter, SortField};
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, internal_err};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use super::correlated::{KEYS, Pairs};
use super::node::Spec;

/// Bounds the row ids held at once, to 64 MiB, unless one key alone allows more.
const MAX_ROW_IDS: usize = 8 << 20;

#[derive(Debug)]
pub struct AllowLists {
    pairs: Pairs,
    /// That of the statement, with its settings and its `now()`.
    session: SessionState,
}

/// The queries that have one key, as positions in their batch.
pub type Sharers = Vec<u32>;

impl AllowLists {
    pub fn new(spec: &Spec, session: &dyn Session) -> Result<Option<Self>> {
        let Some(pairs) = spec.lateral.per_query.as_ref().and_then(|each| each.pairs.clone())
        else {
            return Ok(None);
        };
        let Some(session) = session.as_any().downcast_ref::<SessionState>().cloned() else {
            return internal_err!("a lateral search needs DataFusion's own session");
        };
        Ok(Some(Self { pairs, session }))
    }

    /// Groups `queries` by their values in the columns of `key`.
    pub fn group(key: &[ArrayRef], queries: &UInt32Array) -> Result<Vec<Sharers>> {
        let types = key.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let keys = RowConverter::new(types)?.convert_columns(key)?;
        let (mut numbers, mut groups) = (HashMap::new(), Vec::<Sharers>::new());
        for &query in queries.values() {
            let number = *numbers.entry(keys.row(query as usize)).or_insert(groups.len());
            if number == groups.len() {
                groups.push(Vec::new());
            }
            groups[number].push(query);
        }
        Ok(groups)
    }

    /// The row ids that the first of the groups allow: as many groups as fit, and at least one.
    pub async fn of_first(
        &self,
        key: &[ArrayRef],
        mut groups: &[Sharers],
    ) -> Result<Vec<Vec<i64>>> {
        'again: loop {
            let plan = self.session.create_physical_plan(&self.plan_for(key, groups)?).await?;
            let mut pairs = execute_stream(plan, self.session.task_ctx())?;
            let (mut lists, mut held) = (vec![Vec::new(); groups.len()], 0);
            while let Some(batch) = pairs.try_next().await? {
                held += batch.num_rows();
                if held > MAX_ROW_IDS && groups.len() > 1 {
                    groups = &groups[..groups.len() / 2];
                    continue 'again;
                }
                let numbers = batch.column(0).as_primitive::<UInt32Type>().values();
                let row_ids = batch.column(1).as_primitive::<Int64Type>().values();
                numbers
                    .iter()
                    .zip(row_ids)
                    .for_each(|(&number, &id)| lists[number as usize].push(id));
            }
            return Ok(lists);
        }
    }

    fn plan_for(&self, key: &[ArrayRef], groups: &[Sharers]) -> Result<LogicalPlan> {
        let schema = &self.pairs.keys;
        let firsts: UInt32Array = groups.iter().map(|group| group[0]).collect();
        let mut columns = Vec::new();
        for (column, field) in key.iter().zip(schema.fields()) {
            columns.push(cast(&take(column, &firsts, None)?, field.data_type())?);
        }
        columns.push(Arc::new(UInt32Array::from_iter_values(0..groups.len() as u32)));
        let keys = vec![vec![RecordBatch::try_new(schema.clone(), columns)?]];
        let keys = provider_as_source(Arc::new(MemTable::try_new(schema.clone(), keys)?));
        let with_keys = |plan| match plan {
            LogicalPlan::TableScan(mut scan) if scan.table_name.table() == KEYS => {
                scan.source = keys.clone();
                Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
            }
            _ => Ok(Transformed::no(plan)),
        };
        self.pairs.plan.clone().transform_up(with_keys).data()
    }
}
