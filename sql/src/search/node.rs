//! A search in a logical plan.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{Field, Metadata, SchemaBuilder};
use datafusion::common::{DFSchema, DFSchemaRef, Result, TableReference, internal_err, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, LogicalPlanBuilder, UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::DisplayFormatType;

use super::call::{Call, Function};
use super::correlated::PerQuery;
use super::steps::Step;
use crate::describe::{self, Facts};
use crate::literals::constant;
use crate::native::{Effort, Queries};
use crate::predicate::Pushed;
use crate::settings;
use crate::values::number_text;
use crate::warehouse::Version;

/// Qualifies the columns in a search's conjuncts, apart from any other name in them.
pub const SEARCHED: &str = "__searched";

#[derive(Clone, Debug)]
pub struct Spec {
    pub version: Version,
    pub call: Arc<Call>,
    /// 0 while it waits for [`Inputs::k`].
    pub k: i64,
    /// In the literal form, the query of each route.
    pub literal: Option<Arc<[Queries]>>,
    /// The conjuncts that the core evaluates before Top-K.
    pub pushed: Vec<Arc<Pushed>>,
    /// Those that DataFusion evaluates before Top-K.
    pub evaluated: Vec<Arc<Expr>>,
    pub lateral: Lateral,
    /// The conjuncts that stand above the node. They are here to be shown.
    pub after: Vec<Expr>,
    /// Present once a statement has settled on `version`. No conjunct is added after that.
    pub run: Option<Run>,
}

/// What a search has as the right side of a lateral join.
#[derive(Clone, Debug, Default)]
pub struct Lateral {
    /// Whether it was written LATERAL, and has yet to be joined to its left side.
    pub is_unjoined: bool,
    /// The conjuncts that use both sides, and run before Top-K.
    pub correlated: Vec<Arc<Expr>>,
    /// Conjuncts on the left side. A row that fails one is not searched for, but may be padded.
    pub required: Vec<Expr>,
    /// What is done with each query's rows after Top-K.
    pub steps: Vec<Step<Expr>>,
    /// Whether a left row that finds nothing comes back once, with NULLs.
    pub pads: bool,
    /// How `correlated` is evaluated, once the statement has settled.
    pub per_query: Option<Arc<PerQuery>>,
}

impl Lateral {
    /// Whether a conjunct on the rows returned would mean something else before a step.
    pub fn is_limited(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Limit { .. }))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    pub effort: Effort,
    pub analyze: bool,
}

impl Spec {
    pub fn facts(&self) -> Facts {
        let mut facts =
            vec![("table", self.version.name.clone()), ("snapshot", self.version.snapshot_text())];
        facts.extend(self.call.facts());
        facts.push(("k", self.k.to_string()));
        let Effort { recall, nprobe, exact } = self.run.unwrap_or_default().effort;
        facts.extend((recall != 0.0).then(|| ("recall", recall.to_string())));
        facts.extend((nprobe != 0).then(|| ("nprobe", nprobe.to_string())));
        facts.extend(exact.then(|| ("exact", exact.to_string())));
        let Lateral { correlated, required, steps, pads, per_query, .. } = &self.lateral;
        facts.extend(pads.then(|| ("join", "left".to_owned())));
        if !required.is_empty() {
            facts.push(("searched_if", describe::as_sql(required)));
        }
        let mut pushed: Vec<_> = self.pushed.iter().map(|pushed| &pushed.expr).collect();
        let mut evaluated: Vec<_> = self.evaluated.iter().map(AsRef::as_ref).collect();
        match per_query {
            Some(per_query) => {
                pushed.extend(per_query.pushed.iter().map(|pushed| &pushed.expr));
                evaluated.extend(&per_query.evaluated);
            }
            None => pushed.extend(correlated.iter().map(AsRef::as_ref)),
        }
        facts.push(("before_top_k", describe::as_sql_within(SEARCHED, pushed)));
        if !evaluated.is_empty() {
            facts.push(("before_top_k_by_row_ids", describe::as_sql_within(SEARCHED, evaluated)));
        }
        let filters = steps.iter().filter_map(Step::condition);
        facts.push(("after_top_k", describe::as_sql(filters.chain(&self.after))));
        facts.extend(steps.iter().flat_map(Step::facts));
        facts
    }

    /// The recall settings apply only to vectors.
    pub fn effort(&self, config: &ConfigOptions) -> Result<Effort> {
        if self.call.searches_vectors() { settings::effort(config) } else { Ok(Effort::default()) }
    }

    /// How many of the last columns of [`Inputs::queries`] are not the left side's.
    pub fn own_columns(&self) -> usize {
        self.call.routes.len()
            + self.lateral.per_query.as_ref().map_or(0, |per_query| per_query.width())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub struct Inputs {
    /// The left side of a lateral join, then what [`PerQuery`] reads, then each route's query.
    pub queries: Option<LogicalPlan>,
    /// Never run: it stands for the columns to fetch, so that DataFusion prunes them.
    pub target: LogicalPlan,
    /// The ids of the rows that pass every conjunct, when DataFusion evaluates some.
    pub row_ids: Option<LogicalPlan>,
    /// A k that uses a parameter.
    pub k: Option<Expr>,
}

/// Its columns are those of the left side, then those of the target.
#[derive(Clone, Debug)]
pub struct SearchNode {
    pub spec: Arc<Spec>,
    pub inputs: Inputs,
    schema: DFSchemaRef,
}

impl SearchNode {
    fn new(spec: Arc<Spec>, inputs: Inputs) -> Result<Self> {
        let left = inputs
            .queries
            .iter()
            .flat_map(|plan| plan.schema().iter().take(left_width(plan, &spec)));
        let left = left.map(|(qualifier, field)| (qualifier.cloned(), field.clone()));
        let right = inputs.target.schema().iter().map(|(qualifier, field)| {
            let is_nullable = field.is_nullable() || spec.lateral.pads;
            (qualifier.cloned(), Arc::new(Field::clone(field).with_nullable(is_nullable)))
        });
        let fields = left.chain(right).collect();
        let schema = Arc::new(DFSchema::new_with_metadata(fields, Metadata::default())?);
        Ok(Self { spec, inputs, schema })
    }

    pub fn plan(spec: impl Into<Arc<Spec>>, inputs: Inputs) -> Result<LogicalPlan> {
        Ok(LogicalPlan::Extension(Extension { node: Arc::new(Self::new(spec.into(), inputs)?) }))
    }

    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        match plan {
            LogicalPlan::Extension(extension) => extension.node.as_any().downcast_ref(),
            _ => None,
        }
    }

    /// A search that can still take conjuncts.
    pub fn open(plan: &LogicalPlan) -> Option<&Self> {
        Self::of(plan).filter(|search| search.spec.run.is_none())
    }

    /// Its k, once parameters have their values.
    pub fn k(&self) -> Result<i64> {
        let Some(k) = &self.inputs.k else {
            return Ok(self.spec.k);
        };
        let value = constant(k).filter(|value| value.data_type().is_numeric());
        parse_k(self.spec.call.function, value.and_then(|value| number_text(&value)), k)
    }

    pub fn target(version: &Version, call: &Call, name: TableReference) -> Result<LogicalPlan> {
        let mut schema = SchemaBuilder::from(version.schema.fields());
        for score in &call.scores {
            let (function, name) = (call.function, score.name());
            if version.schema.column_with_name(name).is_some() {
                return plan_err!(
                    "{function} adds the column {name}, which {} already has",
                    version.name
                );
            }
            schema.push(score.clone());
        }
        let columns = provider_as_source(Arc::new(EmptyTable::new(Arc::new(schema.finish()))));
        LogicalPlanBuilder::scan(name, columns, None)?.build()
    }
}

pub fn parse_k(
    function: Function,
    digits: Option<String>,
    written: &dyn fmt::Display,
) -> Result<i64> {
    match digits.and_then(|k| k.parse().ok()).filter(|&k| k > 0) {
        Some(k) => Ok(k),
        None => {
            plan_err!("{function}: k must be a whole number from 1 to {}, not {written}", i64::MAX)
        }
    }
}

fn left_width(queries: &LogicalPlan, spec: &Spec) -> usize {
    queries.schema().fields().len() - spec.own_columns()
}

impl UserDefinedLogicalNodeCore for SearchNode {
    fn name(&self) -> &str {
        self.spec.call.function.operator(self.inputs.queries.is_some()).trim_end_matches("Exec")
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        let Inputs { queries, target, row_ids, .. } = &self.inputs;
        queries.iter().chain([target]).chain(row_ids).collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.inputs.k.iter().cloned().collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        describe::write(f, DisplayFormatType::Default, self.name(), &self.spec.facts())
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let mut inputs = inputs.into_iter();
        let queries = self.inputs.queries.as_ref().and_then(|_| inputs.next());
        let Some(target) = inputs.next() else {
            return internal_err!("a search has lost its target");
        };
        let k = exprs.into_iter().next().map(Expr::unalias);
        Self::new(self.spec.clone(), Inputs { queries, target, row_ids: inputs.next(), k })
    }

    fn necessary_children_exprs(&self, output: &[usize]) -> Option<Vec<Vec<usize>>> {
        let tested =
            self.spec.lateral.steps.iter().flat_map(Step::exprs).flat_map(Expr::column_refs);
        let tested = tested.filter_map(|column| self.schema.maybe_index_of_column(column));
        let output: BTreeSet<_> = output.iter().copied().chain(tested).collect();
        let width = self.inputs.queries.as_ref().map(|plan| left_width(plan, &self.spec));
        let queries = width.map(|width| {
            output.range(..width).copied().chain(width..width + self.spec.own_columns()).collect()
        });
        let target = output.iter().filter_map(|index| index.checked_sub(width.unwrap_or(0)));
        let row_ids = self.inputs.row_ids.as_ref().map(|_| vec![0]);
        Some(queries.into_iter().chain([target.collect()]).chain(row_ids).collect())
    }
}

impl SearchNode {
    fn identity(&self) -> (*const Spec, &Inputs) {
        (Arc::as_ptr(&self.spec), &self.inputs)
    }
}

impl PartialEq for SearchNode {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for SearchNode {}

impl PartialOrd for SearchNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.identity().partial_cmp(&other.identity())
    }
}

impl Hash for SearchNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
