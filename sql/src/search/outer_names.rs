//! Respells two forms in which DataFusion cannot find the columns of a lateral join's left side.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::{DFSchema, DataFusionError};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments, Ident,
    Subscript, Value, VisitMut, visit_expressions_mut,
};

use crate::names::function::MAKE_ARRAY;

/// `[q.x, 0]` becomes `make_array(q.x, 0)`, and `q.s.v` becomes `q.s['v']`.
pub fn repair(sql: &mut impl VisitMut, context: &mut dyn RelationPlannerContext) {
    let ControlFlow::Continue(()) = visit_expressions_mut(sql, |expr| {
        match expr {
            Expr::Array(array) if !array.elem.iter().all(is_plain_value) => {
                *expr = make_array(std::mem::take(&mut array.elem));
            }
            Expr::CompoundIdentifier(parts) => {
                if let Some(access) = outer_field(parts, &[], context) {
                    *expr = access;
                }
            }
            // That is how `q.s.v[1]` is parsed.
            Expr::CompoundFieldAccess { root, access_chain } => {
                let dotted = access_chain.iter().map_while(|access| match access {
                    AccessExpr::Dot(name) => Some(name),
                    AccessExpr::Subscript(_) => None,
                });
                let parts = [&**root].into_iter().chain(dotted).map_while(|part| match part {
                    Expr::Identifier(name) => Some(name.clone()),
                    _ => None,
                });
                let parts: Vec<_> = parts.collect();
                if parts.len() > 1
                    && let Some(access) =
                        outer_field(&parts, &access_chain[parts.len() - 1..], context)
                {
                    *expr = access;
                }
            }
            _ => {}
        }
        ControlFlow::<Infallible>::Continue(())
    });
}

fn is_plain_value(expr: &Expr) -> bool {
    match expr {
        Expr::UnaryOp { expr, .. } => is_plain_value(expr),
        _ => matches!(expr, Expr::Value(_)),
    }
}

fn make_array(items: Vec<Expr>) -> Expr {
    let args = items.into_iter().map(|item| FunctionArg::Unnamed(item.into())).collect();
    Expr::Function(Function {
        name: Ident::new(MAKE_ARRAY).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}

/// If the name is that of a field inside a column of the left side.
fn outer_field(
    parts: &[Ident],
    then: &[AccessExpr],
    context: &mut dyn RelationPlannerContext,
) -> Option<Expr> {
    let name = |length: usize| match &parts[..length] {
        [only] => Expr::Identifier(only.clone()),
        several => Expr::CompoundIdentifier(several.to_vec()),
    };
    let mut plan = |length| context.sql_to_expr(name(length), &DFSchema::empty());
    matches!(plan(parts.len()), Err(DataFusionError::NotImplemented(_))).then_some(())?;
    let length =
        (1..parts.len()).rfind(|&length| plan(length).is_ok_and(|expr| expr.contains_outer()))?;
    let field = |name: &Ident| {
        let index = Expr::value(Value::SingleQuotedString(context.normalize_ident(name.clone())));
        AccessExpr::Subscript(Subscript::Index { index })
    };
    let access_chain = parts[length..].iter().map(field).chain(then.iter().cloned()).collect();
    Some(Expr::CompoundFieldAccess { root: Box::new(name(length)), access_chain })
}
