//! Plans the conjuncts between a searched table and the left side as a filter for each query.
//!
//! The core takes those that it can as one predicate with parameters for each query. DataFusion
//! evaluates the others, by a join of the distinct left values with the table.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::datatypes::{DataType, Field, Metadata, Schema, SchemaRef};
use datafusion::common::{Column, DFSchema, Result, ScalarValue, exec_datafusion_err};
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Operator, Projection, utils, when,
};

use super::call::Function;
use super::candidates::candidates;
use super::columns::{as_exprs, columns_of, substitute};
use super::node::{SEARCHED, Spec};
use crate::native::{Predicate, QueryFilters};
use crate::predicate::{Pushed, conjunction, translate_lateral};
use crate::scan::ROW_ID;

/// The table of [`Pairs::plan`] that stands for some distinct keys.
pub const KEYS: &str = "__keys";
const KEY_NUMBER: &str = "__key_number";

/// It reads a column for each blank of `pushed`, and then the columns of a key.
#[derive(Debug)]
pub struct PerQuery {
    pub pushed: Vec<Arc<Pushed>>,
    /// All of `pushed`.
    predicate: Predicate,
    pub evaluated: Vec<Expr>,
    pub pairs: Option<Pairs>,
}

/// A query's key is its left values that the evaluated conjuncts use.
#[derive(Clone, Debug)]
pub struct Pairs {
    /// A key's columns, and then its number.
    pub keys: SchemaRef,
    /// The number of a key and the id of a row, wherever the two pass.
    pub plan: LogicalPlan,
}

impl PerQuery {
    pub fn blanks(&self) -> usize {
        self.pushed.iter().map(|pushed| pushed.blanks.len()).sum()
    }

    /// How many columns it reads.
    pub fn width(&self) -> usize {
        self.blanks() + self.pairs.as_ref().map_or(0, |pairs| pairs.keys.fields().len() - 1)
    }

    /// How many parameters the core gets for each query.
    pub fn parameters(&self) -> usize {
        self.predicate.params.len()
    }

    /// The core's filters for some rows of the columns that this reads.
    pub fn filters(
        &self,
        function: Function,
        columns: &[ArrayRef],
        rows: &UInt32Array,
    ) -> Result<Option<QueryFilters<'_>>> {
        let mut values = Vec::with_capacity(rows.len() * self.parameters());
        for &row in rows.values() {
            let mut columns = columns.iter();
            for pushed in &self.pushed {
                let first = values.len();
                values.extend_from_slice(&pushed.predicate.params);
                for (blank, column) in pushed.blanks.iter().zip(&mut columns) {
                    let value = ScalarValue::try_from_array(column, row as usize)?;
                    values[first + blank.position] = blank.fill(&value).ok_or_else(|| {
                        exec_datafusion_err!("{function} cannot test {} with {value}", pushed.expr)
                    })?;
                }
            }
        }
        Ok((!self.pushed.is_empty()).then(|| QueryFilters { text: &self.predicate.text, values }))
    }
}

/// Sets `per_query`, and returns the queries with the columns that it reads. `settle` pins a plan
/// to the statement's snapshots.
pub fn plan(
    spec: &mut Spec,
    queries: &Projection,
    settle: impl FnOnce(LogicalPlan) -> Result<LogicalPlan>,
) -> Result<LogicalPlan> {
    let left = queries.input.schema();
    let (mut pushed, mut evaluated) = (Vec::new(), Vec::new());
    for conjunct in &spec.lateral.correlated {
        match translate_lateral(conjunct, &spec.version.schema, Some(left)) {
            Some(translated) => pushed.push(Arc::new(translated)),
            None => evaluated.push(Expr::clone(conjunct)),
        }
    }
    let mut values: Vec<_> =
        pushed.iter().flat_map(|pushed| &pushed.blanks).map(|blank| blank.value.clone()).collect();
    let mut pairs = None;
    if !evaluated.is_empty() {
        // The core's equalities make it a hash join, which leaves few rows for the other conjuncts.
        let is_equality =
            |expr: &&Expr| matches!(expr, Expr::BinaryExpr(test) if test.op == Operator::Eq);
        let equalities = pushed.iter().map(|pushed| &pushed.expr).filter(is_equality);
        let (key, Pairs { keys, plan }) =
            plan_pairs(spec, equalities.chain(&evaluated).collect(), left)?;
        values.extend(key);
        pairs = Some(Pairs { keys, plan: settle(plan)? });
    }
    if !spec.lateral.correlated.is_empty() {
        let predicate = conjunction(&pushed);
        spec.lateral.per_query = Some(Arc::new(PerQuery { pushed, predicate, evaluated, pairs }));
    }

    let mut columns = queries.expr.clone();
    values.extend(columns.drain(columns.len() - spec.call.routes.len()..).map(Expr::unalias));
    let required = utils::conjunction(spec.lateral.required.iter().cloned());
    for (number, value) in values.into_iter().enumerate() {
        let value = match &required {
            Some(required) => when(required.clone(), value).end()?,
            None => value,
        };
        columns.push(value.alias(format!("__query_{number}")));
    }
    Projection::try_new(columns, queries.input.clone()).map(LogicalPlan::Projection)
}

/// Also returns the columns of `left` that make a key.
fn plan_pairs(spec: &Spec, conjuncts: Vec<&Expr>, left: &DFSchema) -> Result<(Vec<Expr>, Pairs)> {
    let mut used = BTreeSet::new();
    for conjunct in &conjuncts {
        used.extend(
            columns_of(conjunct)?
                .into_iter()
                .filter_map(|column| left.maybe_index_of_column(column)),
        );
    }
    let used = used.into_iter().map(|index| left.qualified_field(index));
    let key = used.map(|(table, field)| (table.cloned(), field.clone())).collect();
    let key = DFSchema::new_with_metadata(key, Metadata::default())?;

    let fields = key.fields().iter().enumerate();
    let fields = fields.map(|(number, field)| {
        Field::new(format!("__key_{number}"), field.data_type().clone(), true)
    });
    let number = Field::new(KEY_NUMBER, DataType::UInt32, false);
    let keys = Arc::new(Schema::new(fields.chain([number]).collect::<Vec<_>>()));
    let source = provider_as_source(Arc::new(EmptyTable::new(keys.clone())));
    let mut plan = LogicalPlanBuilder::scan(KEYS, source, None)?;
    let columns = as_exprs(plan.schema());

    let (rows, conjuncts) = candidates(spec, conjuncts)?;
    plan = plan.cross_join(rows.build()?)?;
    if let Some(condition) = utils::conjunction(conjuncts) {
        let condition = substitute(condition, &key, &columns, plan.schema())?;
        plan = plan.filter(condition)?;
    }
    let pair = [(KEYS, KEY_NUMBER), (SEARCHED, ROW_ID)];
    let plan = plan
        .project(pair.map(|(table, name)| Expr::Column(Column::new(Some(table), name))))?
        .build()?;
    Ok((as_exprs(&key), Pairs { keys, plan }))
}
