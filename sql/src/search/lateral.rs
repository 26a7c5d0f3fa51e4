//! Turns a lateral join into a search whose input is the join's left side.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{
    DFSchema, JoinType, Result, ScalarValue, TableReference, internal_err, plan_err,
};
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Expr, FetchType, Filter, Join, Limit, LogicalPlan, Projection, SkipType, cast, lit,
};

use super::call::Function;
use super::columns::{
    as_exprs, columns_of, is_over, is_unsettled, refers_to, resolve_outer, substitute,
};
use super::node::{Inputs, Lateral, SearchNode, Spec};
use super::nulls::with_padding;
use super::pushdown::sink;
use super::queries::{self, Query};
use super::steps::Step;
use crate::literals::align;
use crate::scope::Scope;

/// The input of a node that can be applied to each query's rows.
fn through(plan: &LogicalPlan) -> Option<&LogicalPlan> {
    Some(match plan {
        LogicalPlan::SubqueryAlias(alias) => &alias.input,
        LogicalPlan::Subquery(subquery) => &subquery.subquery,
        LogicalPlan::Projection(select) if !select.expr.iter().any(Expr::is_volatile) => {
            &select.input
        }
        LogicalPlan::Filter(filter) => &filter.input,
        LogicalPlan::Sort(sort) if sort.fetch.is_none() => &sort.input,
        LogicalPlan::Limit(limit) => &limit.input,
        _ => return None,
    })
}

/// Notes that a search, or a subquery around one, was written LATERAL. DataFusion keeps no sign of
/// that unless the query comes from the left side.
pub fn mark(plan: LogicalPlan) -> Result<LogicalPlan> {
    if let Some(search) = SearchNode::open(&plan).filter(|search| has_one_query(search)) {
        let mut spec = Spec::clone(&search.spec);
        spec.lateral.is_unjoined = true;
        return SearchNode::plan(spec, search.inputs.clone());
    }
    if through(&plan).is_none() {
        return Ok(plan);
    }
    plan.map_children(|input| mark(input).map(Transformed::yes)).data()
}

fn has_one_query(search: &SearchNode) -> bool {
    let routes = search.spec.call.routes.len();
    search.inputs.queries.as_ref().is_none_or(|queries| queries.schema().fields().len() == routes)
}

/// The name of the first search function in `plan`, for an error.
fn function_in(plan: &LogicalPlan) -> Result<String> {
    let mut function = None;
    plan.exists(|plan| {
        function = SearchNode::of(plan).map(|search| search.spec.call.function.to_string());
        Ok(function.is_some())
    })?;
    Ok(function.unwrap_or_else(|| "a search".to_owned()))
}

/// Whether `plan` is a search that has the columns of its left side.
pub fn is_joined(plan: &LogicalPlan) -> bool {
    SearchNode::open(plan).is_some_and(|search| !has_one_query(search))
}

/// Whether `plan` is a search that was written LATERAL and has no left side yet, or a subquery of one.
pub fn is_unjoined(plan: &LogicalPlan) -> bool {
    let innermost = std::iter::successors(Some(plan), |plan| through(plan)).last();
    innermost.and_then(SearchNode::open).is_some_and(|search| search.spec.lateral.is_unjoined)
}

/// Its ON or USING.
pub fn condition_of(join: &Join) -> Option<Expr> {
    let keys = join.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
    conjunction(keys.chain(join.filter.clone()))
}

/// Whether `plan` has a search whose query comes from `left`.
pub fn searches_for(plan: &LogicalPlan, left: &DFSchema) -> Result<bool> {
    plan.exists(|plan| {
        let queries = SearchNode::open(plan).and_then(|search| search.inputs.queries.as_ref());
        Ok(queries.is_some_and(|queries| refers_to(&queries.all_out_ref_exprs(), left)))
    })
}

/// Whether `plan` has a conjunct that uses `left`, and that a search would take if it did not.
fn filters_by(plan: &LogicalPlan, left: &DFSchema) -> Result<bool> {
    let as_null = |expr| match &expr {
        Expr::OuterReferenceColumn(field, column) if left.has_column(column) => {
            Ok(Transformed::yes(cast(lit(ScalarValue::Null), field.data_type().clone())))
        }
        _ => Ok(Transformed::no(expr)),
    };
    plan.exists(|plan| {
        let LogicalPlan::Filter(filter) = plan else {
            return Ok(false);
        };
        for conjunct in split_conjunction(&filter.predicate)
            .into_iter()
            .filter(|conjunct| conjunct.contains_outer())
        {
            let conjunct = conjunct.clone().transform_up(as_null)?;
            if conjunct.transformed && sink(&filter.input, &conjunct.data)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

/// The plan to put in the join's place, if what its search finds depends on the left row.
pub fn rewrite(join: &Join) -> Result<Option<LogicalPlan>> {
    let (left, right) = (join.left.schema(), join.right.schema());
    if searches_for(&join.right, left)? || filters_by(&join.right, left)? {
        return lift_join(join).map(Some);
    }
    // One query serves all left rows, unless they filter it.
    let on = join.filter.as_ref().map(columns_of).transpose()?.unwrap_or_default();
    let uses = |side: &DFSchema| on.iter().any(|column| side.has_column(column));
    let is_correlated = !join.on.is_empty()
        || (uses(left) && uses(right))
        || refers_to(&join.right.all_out_ref_exprs(), left);
    if is_correlated { join_to_left(join) } else { Ok(None) }
}

/// The same for any search that was written LATERAL, so that it can take a filter for each row.
pub fn join_to_left(join: &Join) -> Result<Option<LogicalPlan>> {
    (is_unjoined(&join.right) && matches!(join.join_type, JoinType::Inner | JoinType::Left))
        .then(|| lift_join(join))
        .transpose()
}

fn lift_join(join: &Join) -> Result<LogicalPlan> {
    let pads = join.join_type == JoinType::Left;
    if !pads && join.join_type != JoinType::Inner {
        let kind = join.join_type.to_string().to_uppercase();
        return plan_err!(
            "{} does not support {kind} JOIN LATERAL; use CROSS or LEFT JOIN LATERAL",
            function_in(&join.right)?
        );
    }
    let mut lifted = Lifted::new(&join.right, &join.left, pads)?;
    if let Some(condition) = condition_of(join) {
        lifted.filter(&condition, &join.right)?;
    }
    if pads {
        lifted.change(|lateral| lateral.pads = true)?;
    }

    let mut columns = as_exprs(join.left.schema());
    let target = lifted.search()?.inputs.target.schema().clone();
    for (expr, column) in lifted.columns.into_iter().zip(join.right.schema().columns()) {
        columns.push(match if pads { with_padding(expr, &target)? } else { expr } {
            Expr::Column(same) if same == column => Expr::Column(same),
            expr => expr.alias_qualified(column.relation, column.name),
        });
    }
    let rows = match conjunction(lifted.after) {
        Some(condition) => LogicalPlan::Filter(Filter::try_new(condition, lifted.plan.into())?),
        None => lifted.plan,
    };
    Projection::try_new(columns, rows.into()).map(LogicalPlan::Projection)
}

/// The right side of a join, or a part of it, as one search of all the left rows.
struct Lifted<'a> {
    left: &'a LogicalPlan,
    is_left_join: bool,
    /// The search, which has the columns of `left` too.
    plan: LogicalPlan,
    /// The right side's columns, as expressions over `plan`.
    columns: Vec<Expr>,
    /// Conjuncts on the rows of `plan` that are yet to be applied.
    after: Vec<Expr>,
}

impl<'a> Lifted<'a> {
    fn new(right: &LogicalPlan, left: &'a LogicalPlan, is_left_join: bool) -> Result<Self> {
        if let Some(search) = SearchNode::open(right).filter(|search| has_one_query(search)) {
            let (plan, columns) = bind(search, left)?;
            return Ok(Self { left, is_left_join, plan, columns, after: Vec::new() });
        }
        let input = match through(right) {
            Some(input) => input,
            None if matches!(right, LogicalPlan::Join(_)) => {
                return plan_err!(
                    "{} must be the whole right side of its lateral join; move other tables \
                 out of its subquery, and join those on its left by CROSS JOIN, not by a comma",
                    function_in(right)?
                );
            }
            None => {
                return plan_err!(
                    "a lateral subquery around {} can only select, filter, sort and limit; \
                 move this outside it: {}",
                    function_in(right)?,
                    right.display()
                );
            }
        };
        let mut lifted = Self::new(input, left, is_left_join)?;
        match right {
            LogicalPlan::Projection(projection) => {
                let columns = projection.expr.iter().map(|expr| lifted.resolve(expr, input));
                lifted.columns = columns.collect::<Result<_>>()?;
            }
            LogicalPlan::Filter(filter) => lifted.filter(&filter.predicate, input)?,
            LogicalPlan::Sort(sort) => {
                let keys = sort
                    .expr
                    .iter()
                    .map(|key| Ok((lifted.resolve(&key.expr, input)?, key.asc, key.nulls_first)));
                let step = Step::Sort(keys.collect::<Result<_>>()?);
                lifted.change(|lateral| lateral.steps.push(step))?;
            }
            LogicalPlan::Limit(limit) => {
                let step = limit_step(limit, lifted.search()?.spec.call.function)?;
                lifted.change(|lateral| lateral.steps.push(step))?;
            }
            _ => {}
        }
        Ok(lifted)
    }

    fn search(&self) -> Result<&SearchNode> {
        SearchNode::open(&self.plan).map_or_else(|| internal_err!("a join has lost its search"), Ok)
    }

    /// An expression over `input`, whose columns these are, and the left side, as one over `plan`.
    fn resolve(&self, expr: &Expr, input: &LogicalPlan) -> Result<Expr> {
        let expr =
            substitute(expr.clone().unalias(), input.schema(), &self.columns, self.plan.schema())?;
        // Only now is it known where the values of the left side come from.
        align(resolve_outer(expr, self.left.schema())?, &Scope::new(&[&self.plan], None)).data()
    }

    fn filter(&mut self, condition: &Expr, input: &LogicalPlan) -> Result<()> {
        for conjunct in split_conjunction_owned(self.resolve(condition, input)?) {
            if self.is_left_join
                && is_over(&conjunct, self.left.schema())?
                && !is_unsettled(&conjunct)?
            {
                self.change(|lateral| lateral.required.push(conjunct))?;
            } else if let Some(plan) = sink(&self.plan, &conjunct)? {
                self.plan = plan;
            } else if conjunct != lit(true) {
                self.after.push(conjunct);
            }
        }
        Ok(())
    }

    /// Changes the search, after making steps of the conjuncts that must come before the change.
    fn change(&mut self, change: impl FnOnce(&mut Lateral)) -> Result<()> {
        let after = std::mem::take(&mut self.after);
        let search = self.search()?;
        let mut spec = Spec::clone(&search.spec);
        spec.lateral.steps.extend(after.into_iter().map(Step::Filter));
        change(&mut spec.lateral);
        self.plan = SearchNode::plan(spec, search.inputs.clone())?;
        Ok(())
    }
}

fn limit_step(limit: &Limit, function: Function) -> Result<Step<Expr>> {
    match (limit.get_skip_type()?, limit.get_fetch_type()?) {
        (SkipType::Literal(skip), FetchType::Literal(fetch)) => Ok(Step::Limit { skip, fetch }),
        _ => plan_err!("LIMIT and OFFSET around a lateral {function} must be whole numbers"),
    }
}

/// The search with a query for each row of `left`, and its own columns.
fn bind(search: &SearchNode, left: &LogicalPlan) -> Result<(LogicalPlan, Vec<Expr>)> {
    let mut spec = Spec::clone(&search.spec);
    spec.lateral.is_unjoined = false;
    let own = match (spec.literal.take(), &search.inputs.queries) {
        (Some(literal), _) => queries::as_columns(literal.iter().cloned().map(Query::Literal)),
        (None, Some(LogicalPlan::Projection(row))) => {
            let own = row.expr.iter().map(|query| resolve_outer(query.clone(), left.schema()));
            own.collect::<Result<_>>()?
        }
        _ => return internal_err!("a search has no query"),
    };
    let mut columns = as_exprs(left.schema());
    columns.extend(own);
    let queries = LogicalPlan::Projection(Projection::try_new(columns, left.clone().into())?);

    // An alias inside a subquery may repeat one of the left side.
    let qualifier = search.inputs.target.schema().qualified_field(0).0;
    let mut name = qualifier.map_or("", TableReference::table).to_owned();
    while left.schema().iter().any(|(other, _)| other.is_some_and(|other| other.table() == name)) {
        name.push('_');
    }
    let target = SearchNode::target(&spec.version, &spec.call, TableReference::bare(name))?;
    let columns = as_exprs(target.schema());
    let inputs = Inputs { queries: Some(queries), target, ..search.inputs.clone() };
    Ok((SearchNode::plan(spec, inputs)?, columns))
}
