//! Moves each conjunct of a WHERE or ON clause into the search whose columns it tests.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, JoinType, Result};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Distinct, Expr, Filter, Join, LogicalPlan, Projection, Union, cast,
};

use super::columns::{as_exprs, columns_of, is_over, is_unsettled, rename, substitute};
use super::node::{Inputs, SEARCHED, SearchNode, Spec};
use super::nulls::{rejects_nulls, rejects_padding, without_padding};
use super::{lateral, left_side};
use crate::predicate::translate;

pub fn push_where(mut filter: Filter) -> Result<Transformed<LogicalPlan>> {
    let left = push_each(&filter.predicate, |conjunct| sink_into(&mut filter.input, conjunct))?;
    Ok(left.update_data(|left| match left {
        Some(predicate) => {
            filter.predicate = predicate;
            LogicalPlan::Filter(filter)
        }
        None => Arc::unwrap_or_clone(filter.input),
    }))
}

/// An ON clause filters only a side whose unmatched rows are dropped.
pub fn push_on(mut join: Join) -> Result<Transformed<Join>> {
    use JoinType::*;
    let Some(condition) = join.filter.take() else {
        return Ok(Transformed::no(join));
    };
    let filters_left = matches!(join.join_type, Inner | Right | LeftSemi | RightSemi | RightAnti);
    let filters_right = matches!(join.join_type, Inner | Left | LeftSemi | RightSemi | LeftAnti);
    let left = push_each(&condition, |conjunct| {
        Ok((filters_left && sink_into(&mut join.left, conjunct)?)
            || (filters_right && sink_into(&mut join.right, conjunct)?))
    })?;
    Ok(left.update_data(|filter| Join { filter, ..join }))
}

/// The plan to put in the place of `q JOIN (u CROSS JOIN LATERAL ...) ON ...`, if the search takes a conjunct.
pub fn push_on_as_where(join: &Join) -> Result<Option<LogicalPlan>> {
    let has_search =
        join.join_type == JoinType::Inner && left_side::has_lateral_search(&join.right);
    let Some(condition) = has_search.then(|| lateral::condition_of(join)).flatten() else {
        return Ok(None);
    };
    let pushed =
        push_where(Filter::try_new(condition, left_side::cross(&join.left, &join.right)?)?)?;
    Ok(pushed.transformed.then_some(pushed.data))
}

/// What is left of `condition` without the conjuncts that `take` accepts.
fn push_each(
    condition: &Expr,
    mut take: impl FnMut(&Expr) -> Result<bool>,
) -> Result<Transformed<Option<Expr>>> {
    let conjuncts = split_conjunction(condition);
    let mut left = conjuncts.clone();
    // One conjunct may make an outer join inner, which lets the others in.
    loop {
        let offered = std::mem::take(&mut left);
        for &conjunct in &offered {
            if !take(conjunct)? {
                left.push(conjunct);
            }
        }
        if left.len() == offered.len() {
            break;
        }
    }
    Ok(if left.len() == conjuncts.len() {
        Transformed::no(Some(condition.clone()))
    } else {
        Transformed::yes(conjunction(left.into_iter().cloned()))
    })
}

fn sink_into(plan: &mut Arc<LogicalPlan>, conjunct: &Expr) -> Result<bool> {
    Ok(sink(plan, conjunct)?.map(|new| *plan = Arc::new(new)).is_some())
}

/// `plan` with the conjunct applied inside it, if a search there takes it.
pub fn sink(plan: &LogicalPlan, conjunct: &Expr) -> Result<Option<LogicalPlan>> {
    if !is_over(conjunct, plan.schema())? || conjunct.contains_outer() || is_unsettled(conjunct)? {
        return Ok(None);
    }
    let (input, conjunct) = match plan {
        LogicalPlan::Projection(projection) => {
            let input = &projection.input;
            (input, substitute(conjunct.clone(), plan.schema(), &projection.expr, input.schema())?)
        }
        LogicalPlan::SubqueryAlias(alias) => {
            (&alias.input, rename(conjunct.clone(), plan.schema(), alias.input.schema())?)
        }
        LogicalPlan::Filter(filter) => (&filter.input, conjunct.clone()),
        LogicalPlan::Subquery(subquery) => (&subquery.subquery, conjunct.clone()),
        LogicalPlan::Distinct(Distinct::All(input)) => (input, conjunct.clone()),
        LogicalPlan::Sort(sort) if sort.fetch.is_none() => (&sort.input, conjunct.clone()),
        LogicalPlan::Unnest(unnest)
            if !columns_of(conjunct)?.iter().any(|column| unnest.exec_columns.contains(column)) =>
        {
            (&unnest.input, conjunct.clone())
        }
        LogicalPlan::Join(join) => return sink_into_join(join.clone(), conjunct),
        LogicalPlan::Union(union) => return sink_into_union(union.clone(), conjunct),
        _ => {
            return SearchNode::open(plan)
                .map_or(Ok(None), |search| sink_into_search(search, conjunct));
        }
    };
    let replace_input =
        |new: LogicalPlan| plan.clone().map_children(|_| Ok(Transformed::yes(new.clone()))).data();
    sink(input, &conjunct)?.map(replace_input).transpose()
}

/// DataFusion flattens a union only if its branches end in projections, or share their names.
fn filtered(branch: Arc<LogicalPlan>, predicate: Expr) -> Result<LogicalPlan> {
    let columns = as_exprs(branch.schema());
    let rows = LogicalPlan::Filter(Filter::try_new(predicate, branch)?);
    Projection::try_new(columns, rows.into()).map(LogicalPlan::Projection)
}

fn sink_into_join(mut join: Join, conjunct: &Expr) -> Result<Option<LogicalPlan>> {
    use JoinType::*;
    let is_left = is_over(conjunct, join.left.schema())?;
    if !is_left && !is_over(conjunct, join.right.schema())? {
        let joined = match lateral::join_to_left(&join)? {
            None => left_side::move_inward(&join, conjunct)?,
            joined => joined,
        };
        return joined.map_or(Ok(None), |plan| sink(&plan, conjunct));
    }
    // A conjunct that rejects an outer join's padding makes that side of the join inner.
    join.join_type = match (join.join_type, is_left) {
        (Inner, _)
        | (Left | LeftSemi | LeftAnti, true)
        | (Right | RightSemi | RightAnti, false) => join.join_type,
        (Left | Right, _) if rejects_nulls(conjunct) => Inner,
        (Full, true) if rejects_nulls(conjunct) => Left,
        (Full, false) if rejects_nulls(conjunct) => Right,
        _ => return Ok(None),
    };
    let side = if is_left { &mut join.left } else { &mut join.right };
    Ok(sink_into(side, conjunct)?.then_some(LogicalPlan::Join(join)))
}

fn sink_into_union(mut union: Union, conjunct: &Expr) -> Result<Option<LogicalPlan>> {
    let mut taken = false;
    let only_compares = translate(conjunct, union.schema.as_arrow()).is_some();
    for input in &mut union.inputs {
        // A branch is cast to the union's types later, and the conjunct tests the result of that.
        let as_united = |(own, united): ((_, &FieldRef), &FieldRef)| {
            let (from, to) = (own.1.data_type(), united.data_type());
            let column = Expr::Column(own.into());
            let compares_alike =
                (from.is_integer() && to.is_integer()) || (from.is_string() && to.is_string());
            if from == to || (only_compares && compares_alike) {
                column
            } else {
                cast(column, to.clone())
            }
        };
        let columns: Vec<_> =
            input.schema().iter().zip(union.schema.fields()).map(as_united).collect();
        let conjunct = substitute(conjunct.clone(), &union.schema, &columns, input.schema())?;
        if sink_into(input, &conjunct)? {
            taken = true;
        } else {
            *input = filtered(input.clone(), conjunct)?.into();
        }
    }
    Ok(taken.then_some(LogicalPlan::Union(union)))
}

fn sink_into_search(search: &SearchNode, conjunct: &Expr) -> Result<Option<LogicalPlan>> {
    let target = search.inputs.target.schema();
    let is_searched = |column: &Column| target.has_column(column);
    if !columns_of(conjunct)?.into_iter().any(is_searched) {
        return sink_into_left(search, conjunct);
    }
    let lateral = &search.spec.lateral;
    if lateral.is_limited() || (lateral.pads && !rejects_padding(conjunct, target)) {
        return Ok(None);
    }
    let conjunct = without_padding(conjunct.clone(), target)?.unalias_nested().data;
    let columns = columns_of(&conjunct)?;
    if columns.iter().any(|column| is_searched(column) && search.spec.call.is_score(&column.name)) {
        return Ok(None);
    }
    let is_correlated = !columns.into_iter().all(is_searched);
    let searched = DFSchema::clone(target).replace_qualifier(SEARCHED);
    let conjunct = rename(conjunct, target, &searched)?;
    let mut spec = Spec::clone(&search.spec);
    spec.lateral.pads = false;
    if is_correlated {
        spec.lateral.correlated.push(conjunct.into());
    } else if let Some(pushed) = translate(&conjunct, searched.as_arrow())
        // The scan for row ids hands it to the core.
        && !pushed.reads_field
    {
        spec.pushed.push(pushed.into());
    } else {
        spec.evaluated.push(conjunct.into());
    }
    SearchNode::plan(spec, search.inputs.clone()).map(Some)
}

/// Drops left rows before their queries are computed. The left side may hold another search.
fn sink_into_left(search: &SearchNode, conjunct: &Expr) -> Result<Option<LogicalPlan>> {
    let Some(LogicalPlan::Projection(mut queries)) = search.inputs.queries.clone() else {
        return Ok(None);
    };
    if !sink_into(&mut queries.input, conjunct)? {
        queries.input =
            LogicalPlan::Filter(Filter::try_new(conjunct.clone(), queries.input)?).into();
    }
    let inputs =
        Inputs { queries: Some(LogicalPlan::Projection(queries)), ..search.inputs.clone() };
    SearchNode::plan(search.spec.clone(), inputs).map(Some)
}
