//! What the expressions of one node of a plan can see, and where their columns come from.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, Operator};

use crate::names::function::{EXTREMES, GROUPING, MAKE_ARRAY};
use crate::scan::PaimonTable;
use crate::search::SearchNode;

pub struct Scope<'a> {
    inputs: Vec<LogicalPlan>,
    schema: DFSchema,
    /// The session's time zone.
    pub zone: Option<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn new(inputs: &[&LogicalPlan], zone: Option<&'a str>) -> Self {
        Self {
            inputs: inputs.iter().copied().cloned().collect(),
            schema: merge_schema(inputs),
            zone,
        }
    }

    pub fn type_of(&self, expr: &Expr) -> Option<DataType> {
        expr.get_type(&self.schema).ok()
    }

    /// Whether the column comes unchanged from a Paimon table.
    pub fn is_stored(&self, column: &Column) -> bool {
        self.inputs.iter().any(|input| is_stored(input, column))
    }

    /// Whether its values are made only of literals, such as those of `(SELECT 0.3)` or VALUES.
    pub fn is_written(&self, expr: &Expr) -> bool {
        is_written(expr, &self.inputs.iter().collect::<Vec<_>>())
    }
}

/// Rewrites the expressions of one node, and keeps the names of its columns.
pub fn rewrite_expressions(
    plan: LogicalPlan,
    zone: Option<&str>,
    rewrite: fn(Expr, &Scope) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    if matches!(plan, LogicalPlan::Union(_) | LogicalPlan::SubqueryAlias(_)) {
        return Ok(Transformed::no(plan));
    }
    let scope = Scope::new(&plan.inputs(), zone);
    let names = NamePreserver::new(&plan);
    plan.map_expressions(|expr| {
        if matches!(expr, Expr::Column(_) | Expr::Literal(..)) || is_of_grouping_sets(&expr) {
            return Ok(Transformed::no(expr));
        }
        let name = names.save(&expr);
        let rewritten = rewrite(expr, &scope)?;
        Ok(if rewritten.transformed {
            rewritten.update_data(|expr| name.restore(expr))
        } else {
            rewritten
        })
    })
}

fn is_of_grouping_sets(expr: &Expr) -> bool {
    match expr {
        Expr::AggregateFunction(call) => call.func.name() == GROUPING,
        _ => matches!(expr, Expr::GroupingSet(_)),
    }
}

pub fn groups_by_sets(aggregate: &Aggregate) -> bool {
    aggregate.group_expr.iter().chain(&aggregate.aggr_expr).any(is_of_grouping_sets)
}

fn is_stored(plan: &LogicalPlan, column: &Column) -> bool {
    let Some(index) = plan.schema().maybe_index_of_column(column) else {
        return false;
    };
    let mut inputs = plan.inputs().into_iter();
    match plan {
        LogicalPlan::TableScan(scan) => PaimonTable::behind(scan.source.as_ref()).is_some(),
        LogicalPlan::Projection(projection) => {
            let expr = projection.expr[index].clone().unalias_nested().data;
            expr.try_as_col().is_some_and(|column| is_stored(&projection.input, column))
        }
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            inputs.any(|input| is_stored(input, &input.schema().qualified_field(index).into()))
        }
        _ => {
            SearchNode::of(plan)
                .is_some_and(|search| search.inputs.target.schema().has_column(column))
                || inputs.any(|input| is_stored(input, column))
        }
    }
}

fn is_written(expr: &Expr, inputs: &[&LogicalPlan]) -> bool {
    let inner = |expr: &Expr| is_written(expr, inputs);
    match expr {
        Expr::Literal(..) => true,
        Expr::Alias(alias) => inner(&alias.expr),
        Expr::Negative(expr) => inner(expr),
        Expr::BinaryExpr(binary) => {
            matches!(binary.op, Operator::Plus | Operator::Minus | Operator::Multiply)
                && inner(&binary.left)
                && inner(&binary.right)
        }
        Expr::Case(case) => {
            let results = case.when_then_expr.iter().map(|(_, result)| result);
            results.chain(&case.else_expr).all(|result| inner(result))
        }
        Expr::ScalarFunction(call) => call.name() == MAKE_ARRAY && call.args.iter().all(inner),
        Expr::AggregateFunction(call) => {
            EXTREMES.contains(&call.func.name()) && call.params.args.iter().all(inner)
        }
        Expr::ScalarSubquery(subquery) => is_written_column(&subquery.subquery, 0),
        Expr::Column(column) => inputs.iter().any(|input| {
            let index = input.schema().maybe_index_of_column(column);
            index.is_some_and(|index| is_written_column(input, index))
        }),
        _ => false,
    }
}

pub fn is_written_column(plan: &LogicalPlan, index: usize) -> bool {
    let inputs = plan.inputs();
    let by_name = || is_written(&Expr::from(plan.schema().qualified_field(index)), &inputs);
    match plan {
        LogicalPlan::Projection(projection) => is_written(&projection.expr[index], &inputs),
        LogicalPlan::Values(values) => values.values.iter().all(|row| match &row[index] {
            // DataFusion has cast each value to the type of the whole column.
            Expr::Cast(cast) => is_written(&cast.expr, &[]),
            value => is_written(value, &[]),
        }),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            inputs.iter().all(|input| is_written_column(input, index))
        }
        LogicalPlan::Subquery(subquery) => is_written_column(&subquery.subquery, index),
        LogicalPlan::Aggregate(aggregate) => {
            let groups = plan.schema().fields().len() - aggregate.aggr_expr.len();
            let call = index.checked_sub(groups).map(|call| &aggregate.aggr_expr[call]);
            call.map_or_else(by_name, |call| is_written(call, &inputs))
        }
        _ => by_name(),
    }
}
