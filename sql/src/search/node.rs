//! A search in a logical plan.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Metadata, SchemaBuilder};
use datafusion::common::{DFSchema, DFSchemaRef, Result, TableReference, internal_err};
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, LogicalPlanBuilder, UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::DisplayFormatType;

use crate::describe::{self, Facts};
use crate::native::Effort;
use crate::predicate::Pushed;
use crate::warehouse::Version;

pub const SCORE: &str = "_score";
/// The name of the last column of [`Inputs::queries`].
pub const QUERY: &str = "__query_vector";
/// Qualifies the columns in `pushed` and `evaluated`, apart from any name in their subqueries.
pub const SEARCHED: &str = "__searched";

#[derive(Clone, Debug)]
pub struct Spec {
    pub version: Version,
    pub column: String,
    pub k: i64,
    /// The query of the literal form.
    pub vector: Option<Arc<[f32]>>,
    /// The conjuncts that the core evaluates before Top-K.
    pub pushed: Vec<Arc<Pushed>>,
    /// Those that DataFusion evaluates before Top-K.
    pub evaluated: Vec<Arc<Expr>>,
    /// Those that stand above the node. They are here to be shown.
    pub after: Vec<Expr>,
    /// Present once a statement has settled on `version`. No conjunct is added after that.
    pub run: Option<Run>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    pub effort: Effort,
    pub analyze: bool,
}

impl Spec {
    pub fn facts(&self) -> Facts {
        let mut facts = vec![
            ("table", self.version.name.clone()),
            ("snapshot", self.version.snapshot_text()),
            ("column", self.column.clone()),
            ("k", self.k.to_string()),
        ];
        let Effort { recall, nprobe, exact } = self.run.unwrap_or_default().effort;
        facts.extend((recall != 0.0).then(|| ("recall", recall.to_string())));
        facts.extend((nprobe != 0).then(|| ("nprobe", nprobe.to_string())));
        facts.extend(exact.then(|| ("exact", exact.to_string())));
        facts.push((
            "before_top_k",
            describe::as_bare_sql(self.pushed.iter().map(|pushed| &pushed.expr)),
        ));
        if !self.evaluated.is_empty() {
            let evaluated = describe::as_bare_sql(self.evaluated.iter().map(AsRef::as_ref));
            facts.push(("before_top_k_by_row_ids", evaluated));
        }
        facts.push(("after_top_k", describe::as_sql(&self.after)));
        facts
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub struct Inputs {
    /// The left side of a lateral join, with the query vector as one more column.
    pub queries: Option<LogicalPlan>,
    /// Never run: it stands for the columns to fetch, so that DataFusion prunes them.
    pub target: LogicalPlan,
    /// The ids of the rows that pass every conjunct, when DataFusion evaluates some.
    pub row_ids: Option<LogicalPlan>,
}

/// Its columns are those of the queries but the last, then those of the target.
#[derive(Clone, Debug)]
pub struct VectorSearch {
    pub spec: Arc<Spec>,
    pub inputs: Inputs,
    schema: DFSchemaRef,
}

impl VectorSearch {
    fn new(spec: Arc<Spec>, inputs: Inputs) -> Result<Self> {
        let left =
            inputs.queries.iter().flat_map(|plan| plan.schema().iter().take(left_width(plan)));
        let fields = left.chain(inputs.target.schema().iter());
        let fields = fields.map(|(qualifier, field)| (qualifier.cloned(), field.clone())).collect();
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

    pub fn target(version: &Version, name: TableReference) -> Result<LogicalPlan> {
        let mut schema = SchemaBuilder::from(version.schema.fields());
        schema.push(Field::new(SCORE, DataType::Float32, false));
        let columns = provider_as_source(Arc::new(EmptyTable::new(Arc::new(schema.finish()))));
        LogicalPlanBuilder::scan(name, columns, None)?.build()
    }
}

fn left_width(queries: &LogicalPlan) -> usize {
    queries.schema().fields().len() - 1
}

impl UserDefinedLogicalNodeCore for VectorSearch {
    fn name(&self) -> &str {
        if self.inputs.queries.is_some() { "LateralVectorSearch" } else { "VectorSearch" }
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        let Inputs { queries, target, row_ids } = &self.inputs;
        queries.iter().chain([target]).chain(row_ids).collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        describe::write(f, DisplayFormatType::Default, self.name(), &self.spec.facts())
    }

    fn with_exprs_and_inputs(&self, _exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let mut inputs = inputs.into_iter();
        let queries = self.inputs.queries.as_ref().and_then(|_| inputs.next());
        let Some(target) = inputs.next() else {
            return internal_err!("a vector search has lost its target");
        };
        Self::new(self.spec.clone(), Inputs { queries, target, row_ids: inputs.next() })
    }

    fn necessary_children_exprs(&self, output: &[usize]) -> Option<Vec<Vec<usize>>> {
        let width = self.inputs.queries.as_ref().map(left_width);
        let queries = width.map(|width| {
            output.iter().copied().filter(|&index| index < width).chain([width]).collect()
        });
        let target = output.iter().filter_map(|index| index.checked_sub(width.unwrap_or(0)));
        let row_ids = self.inputs.row_ids.as_ref().map(|_| vec![0]);
        Some(queries.into_iter().chain([target.collect()]).chain(row_ids).collect())
    }
}

impl VectorSearch {
    fn identity(&self) -> (*const Spec, &Inputs) {
        (Arc::as_ptr(&self.spec), &self.inputs)
    }
}

impl PartialEq for VectorSearch {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for VectorSearch {}

impl PartialOrd for VectorSearch {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.identity().partial_cmp(&other.identity())
    }
}

impl Hash for VectorSearch {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
