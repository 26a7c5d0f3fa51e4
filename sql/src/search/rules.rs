//! The rules and the planner that a session gains.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, Result, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::provider_as_source;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, UserDefinedLogicalNode};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};

use super::allow_lists::AllowLists;
use super::candidates::candidates;
use super::columns::{is_over, rename};
use super::exec::SearchExec;
use super::node::{Inputs, Run, SEARCHED, SearchNode, Spec};
use super::searcher::SearchPlan;
use super::steps;
use super::{conditions, correlated, lateral, left_side, pushdown};
use crate::limits;
use crate::native::Place;
use crate::scan::{PaimonTable, ROW_ID};
use crate::warehouse::Version;

/// Binds lateral joins and pushes conjuncts. It can run again when a view gains more of either.
pub fn rewrite(plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
    limits::check_depth(&plan)?;
    let zone = config.execution.time_zone.as_ref().map(|zone| zone.as_str());
    let plan = plan.transform_up_with_subqueries(|plan| conditions::prepare(plan, zone)).data()?;
    let plan = plan.transform_down_with_subqueries(left_side::regroup).data()?;
    plan.transform_up_with_subqueries(|plan| match plan {
        LogicalPlan::Filter(filter) => pushdown::push_where(filter),
        LogicalPlan::Join(join) => {
            let pushed = pushdown::push_on(join)?;
            let search = match lateral::rewrite(&pushed.data)? {
                None => pushdown::push_on_as_where(&pushed.data)?,
                search => search,
            };
            Ok(match search {
                Some(search) => Transformed::yes(search),
                None => pushed.update_data(LogicalPlan::Join),
            })
        }
        _ => Ok(Transformed::no(plan)),
    })
    .data()
}

/// Runs ahead of DataFusion's own rules, while expressions are as they were written.
#[derive(Debug)]
pub struct PlanSearches;

impl AnalyzerRule for PlanSearches {
    fn name(&self) -> &str {
        "lakesift"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let analyze = matches!(plan, LogicalPlan::Analyze(_));
        Statement { config, analyze, versions: HashMap::new() }.settle(rewrite(plan, config)?)
    }
}

struct Statement<'a> {
    config: &'a ConfigOptions,
    analyze: bool,
    /// The one snapshot that the statement sees of each table.
    versions: HashMap<Place, Version>,
}

impl Statement<'_> {
    fn settle(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = plan.transform_up_with_subqueries(note_conjuncts_after).data()?;
        plan.transform_up_with_subqueries(|plan| {
            if let Some(search) = SearchNode::open(&plan) {
                return self.settle_search(search).map(Transformed::yes);
            }
            let LogicalPlan::TableScan(mut scan) = plan else {
                return Ok(Transformed::no(plan));
            };
            let Some(table) =
                PaimonTable::behind(scan.source.as_ref()).filter(|table| !table.pinned)
            else {
                return Ok(Transformed::no(LogicalPlan::TableScan(scan)));
            };
            scan.source = provider_as_source(Arc::new(table.pinned_to(self.pin(&table.version)?)));
            Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
        })
        .data()
    }

    fn pin(&mut self, planned: &Version) -> Result<Version> {
        let version = match self.versions.entry(planned.place.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(planned.current(self.config)?),
        };
        version.check_serves(planned)?;
        Ok(version.clone())
    }

    fn settle_search(&mut self, search: &SearchNode) -> Result<LogicalPlan> {
        if let Some(LogicalPlan::Projection(queries)) = &search.inputs.queries
            && queries
                .expr
                .iter()
                .rev()
                .take(search.spec.call.routes.len())
                .any(Expr::contains_outer)
        {
            return plan_err!(
                "{} can take its query from another table only in a lateral join, \
                 not in a correlated subquery",
                search.spec.call.function
            );
        }
        let mut spec = Spec {
            version: self.pin(&search.spec.version)?,
            k: search.k()?,
            run: Some(Run { effort: search.spec.effort(self.config)?, analyze: self.analyze }),
            ..Spec::clone(&search.spec)
        };
        let queries = match &search.inputs.queries {
            Some(LogicalPlan::Projection(queries)) => {
                Some(correlated::plan(&mut spec, queries, |plan| self.settle(plan))?)
            }
            other => other.clone(),
        };
        let row_ids = row_ids_plan(&spec)?.map(|plan| self.settle(plan)).transpose()?;
        let recheck = recheck(search)?;
        let target = search.inputs.target.clone();
        let plan = SearchNode::plan(spec, Inputs { queries, target, row_ids, k: None })?;
        Ok(match recheck {
            Some(predicate) => LogicalPlan::Filter(Filter::try_new(predicate, plan.into())?),
            None => plan,
        })
    }
}

/// Tells the searches under a WHERE or ON clause what is left of it.
fn note_conjuncts_after(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let condition = match &plan {
        LogicalPlan::Filter(filter) => Some(&filter.predicate),
        LogicalPlan::Join(join) => join.filter.as_ref(),
        _ => None,
    };
    let Some(condition) = condition.cloned() else {
        return Ok(Transformed::no(plan));
    };
    plan.transform_up(|plan| {
        let Some(search) = SearchNode::open(&plan) else {
            return Ok(Transformed::no(plan));
        };
        let mut spec = Spec::clone(&search.spec);
        spec.after.extend(split_conjunction(&condition).into_iter().cloned());
        SearchNode::plan(spec, search.inputs.clone()).map(Transformed::yes)
    })
}

fn row_ids_plan(spec: &Spec) -> Result<Option<LogicalPlan>> {
    // The plan of each query's own row ids has all the conjuncts.
    let has_own_lists = spec.lateral.per_query.as_ref().is_some_and(|each| each.pairs.is_some());
    if has_own_lists || spec.evaluated.is_empty() {
        return Ok(None);
    }
    let row_id = Expr::Column(Column::new(Some(SEARCHED), ROW_ID));
    candidates(spec, Vec::new())?.0.project([row_id])?.build().map(Some)
}

/// The lateral form has none, since it would fetch the filter's columns for every query.
pub fn recheck(search: &SearchNode) -> Result<Option<Expr>> {
    if search.spec.literal.is_none() {
        return Ok(None);
    }
    let target = search.inputs.target.schema();
    let searched = DFSchema::clone(target).replace_qualifier(SEARCHED);
    let mut conjuncts = Vec::new();
    for pushed in &search.spec.pushed {
        if pushed.recheck && is_over(&pushed.expr, &searched)? {
            conjuncts.push(rename(pushed.expr.clone(), &searched, target)?);
        }
    }
    Ok(conjunction(conjuncts))
}

/// DataFusion's physical planner, with searches added.
#[derive(Debug)]
pub struct Planner;

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Self)]);
        planner.create_physical_plan(plan, session).await
    }
}

#[async_trait]
impl ExtensionPlanner for Planner {
    async fn plan_extension(
        &self,
        _planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _logical_inputs: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        _context: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(search) = node.as_any().downcast_ref::<SearchNode>() else {
            return Ok(None);
        };
        let mut inputs = inputs.to_vec();
        inputs.remove(usize::from(search.inputs.queries.is_some()));
        let columns = node.schema().fields();
        let left = columns.len() - search.inputs.target.schema().fields().len();
        let plan = SearchPlan {
            spec: search.spec.clone(),
            target: columns[left..].iter().cloned().collect(),
            steps: steps::compile(search, session)?,
            allow_lists: AllowLists::new(&search.spec, session)?,
        };
        Ok(Some(Arc::new(SearchExec::new(Arc::new(plan), inputs))))
    }
}
