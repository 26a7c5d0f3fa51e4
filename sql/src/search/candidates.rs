//! The scan of a searched table on which DataFusion evaluates the conjuncts that the core cannot.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};

use super::node::{SEARCHED, Spec};
use crate::names::function::GET_FIELD;
use crate::predicate::translate;
use crate::scan::PaimonTable;

/// The rows that pass the conjuncts that all queries share, with their ids, and `others` as conjuncts
/// over these rows. A field of a ROW is a column of its own there, so that its siblings are not read.
pub fn candidates(spec: &Spec, others: Vec<&Expr>) -> Result<(LogicalPlanBuilder, Vec<Expr>)> {
    let schema = &spec.version.schema;
    let mut fields = BTreeMap::new();
    let mut with_fields = |conjunct: &Expr| {
        let as_column = |expr: Expr| match path(&expr, schema) {
            Some((name, of)) if expr.try_as_col().is_none() => {
                fields.insert(name.clone(), of.clone());
                Ok(Transformed::yes(Expr::Column(Column::new(Some(SEARCHED), name))))
            }
            _ => Ok(Transformed::no(expr)),
        };
        conjunct.clone().transform_down(as_column).data()
    };
    let others = others.into_iter().map(&mut with_fields).collect::<Result<_>>()?;
    let (mut pushed, mut shared) = (spec.pushed.clone(), Vec::new());
    for conjunct in &spec.evaluated {
        match translate(conjunct, schema) {
            Some(translated) => pushed.push(Arc::new(translated)),
            None => shared.push(with_fields(conjunct)?),
        }
    }
    let fields = fields.into_iter().map(|(name, of)| Field::new(name, of, true)).collect();
    let table = PaimonTable::with_row_ids(spec.version.clone(), pushed, fields);
    let mut rows = LogicalPlanBuilder::scan(SEARCHED, provider_as_source(Arc::new(table)), None)?;
    if let Some(shared) = conjunction(shared) {
        rows = rows.filter(shared)?;
    }
    Ok((rows, others))
}

/// The name by which the core selects a column or a field in one, and its type.
fn path<'a>(expr: &Expr, schema: &'a Schema) -> Option<(String, &'a DataType)> {
    // Where a name has a dot, two fields may have the same path.
    let is_plain = |field: &Arc<Field>| !field.name().contains('.');
    match expr {
        Expr::Column(Column { relation: Some(table), name, .. })
            if table.table() == SEARCHED && schema.fields().iter().all(is_plain) =>
        {
            Some((name.clone(), schema.column_with_name(name)?.1.data_type()))
        }
        Expr::ScalarFunction(call) if call.name() == GET_FIELD => {
            let (whole, steps) = call.args.split_first()?;
            steps.iter().try_fold(path(whole, schema)?, |(name, of), step| match of {
                DataType::Struct(fields) if fields.iter().all(is_plain) => {
                    let (_, field) = fields.find(step.as_literal()?.try_as_str()??)?;
                    Some((format!("{name}.{}", field.name()), field.data_type()))
                }
                _ => None,
            })
        }
        _ => None,
    }
}
