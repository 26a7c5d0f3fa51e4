//! Makes DataFusion compare NaNs and lists as the core does. This follows type coercion.
//!
//! - Every NaN is one value, above all numbers. DataFusion orders floats by their bits, so a NaN
//!   with its sign set would be below them.
//! - A NULL in a list equals nothing, an empty list has nothing, and of a NULL list nothing is known.
//!   DataFusion's `array_has` and its kin each break one of these.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::functions_nested::expr_fn::{array_compact, array_empty};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, when,
};
use datafusion::optimizer::AnalyzerRule;

use crate::floats::{map_column, operands, scalar_type};
use crate::literals::{constant, constant_items, is_test};
use crate::names::function::{ARRAY_HAS, ARRAY_HAS_ALL, ARRAY_HAS_ANY};
use crate::scope::{Scope, rewrite_expressions};
use crate::values::item_type;

const CANONICAL_NAN: &str = "canonical_nan";

#[derive(Debug)]
pub struct CompareAsTheCore;

impl AnalyzerRule for CompareAsTheCore {
    fn name(&self) -> &str {
        "lakesift_comparisons"
    }

    fn analyze(&self, plan: LogicalPlan, _config: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|plan| {
            rewrite_expressions(plan, None, compare_as_the_core)
        })
        .data()
    }
}

pub fn compare_as_the_core(expr: Expr, scope: &Scope) -> Result<Transformed<Expr>> {
    with_list_rules(expr)?.transform_data(|expr| with_nan_rule(expr, scope))
}

fn with_list_rules(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut expr| {
        let Expr::ScalarFunction(ScalarFunction { func, args }) = &mut expr else {
            return Ok(Transformed::no(expr));
        };
        let is_plain = |list: &Expr| {
            constant_items(list)
                .is_some_and(|items| !items.is_empty() && !items.iter().any(ScalarValue::is_null))
        };
        let is_known = |item: &Expr| constant(item).is_some_and(|item| !item.is_null());
        match (func.name(), &mut args[..]) {
            (ARRAY_HAS, [list, item]) if !is_plain(list) && !is_known(item) => {
                let has_items = !array_empty(list.clone());
                Ok(Transformed::yes(expr.and(has_items)))
            }
            (ARRAY_HAS_ANY | ARRAY_HAS_ALL, [list, items])
                if !is_plain(list) && !is_plain(items) =>
            {
                let are_known = list.clone().is_not_null().and(items.clone().is_not_null());
                *list = array_compact(std::mem::take(list));
                when(are_known, expr).end().map(Transformed::yes)
            }
            _ => Ok(Transformed::no(expr)),
        }
    })
}

fn with_nan_rule(expr: Expr, scope: &Scope) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut expr| {
        let is_equality = match &expr {
            _ if !is_test(&expr) => return Ok(Transformed::no(expr)),
            Expr::BinaryExpr(binary) => matches!(binary.op, Operator::Eq | Operator::NotEq),
            _ => matches!(expr, Expr::InList(_)),
        };
        // DataFusion can decorrelate some subqueries only by an equality of plain columns.
        if is_equality && expr.contains_outer() {
            return Ok(Transformed::no(expr));
        }
        let (mut operands, subquery) = operands(&mut expr);
        let is_float = |of: DataType| scalar_type(&of).is_floating();
        if !operands.first().and_then(|first| scope.type_of(first)).is_some_and(is_float) {
            return Ok(Transformed::no(expr));
        }
        // No NaN equals a number, so such a test can stay one that prunes files.
        if is_equality && operands[1..].iter().all(|operand| is_number(operand)) {
            return Ok(Transformed::no(expr));
        }
        operands.retain(|operand| !is_number(operand) && !has_nan_rule(operand));
        let function =
            ScalarUDF::new_from_impl(CanonicalNan(Signature::any(1, Volatility::Immutable)));
        for operand in operands {
            *operand = function.call(vec![std::mem::take(operand)]);
        }
        if let Some(subquery) = subquery {
            map_column(subquery, |column| function.call(vec![column]))?;
        }
        Ok(Transformed::yes(expr))
    })
}

fn is_number(expr: &Expr) -> bool {
    match constant(expr) {
        Some(ScalarValue::Float32(number)) => !number.is_some_and(f32::is_nan),
        Some(ScalarValue::Float64(number)) => !number.is_some_and(f64::is_nan),
        _ => false,
    }
}

pub fn has_nan_rule(operand: &Expr) -> bool {
    matches!(operand, Expr::ScalarFunction(call) if call.name() == CANONICAL_NAN)
}

/// The operand as it was written.
pub fn without_nan_rule(operand: &Expr) -> &Expr {
    match operand {
        Expr::ScalarFunction(call) if call.name() == CANONICAL_NAN => &call.args[0],
        _ => operand,
    }
}

/// Gives every NaN the same bits, also inside lists.
#[derive(Debug, PartialEq, Eq, Hash)]
struct CanonicalNan(Signature);

impl ScalarUDFImpl for CanonicalNan {
    fn name(&self) -> &str {
        CANONICAL_NAN
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(args.arg_fields[0].clone())
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        canonical(&args.args[0].to_array(args.number_rows)?).map(ColumnarValue::Array)
    }
}

fn canonical(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x }))
        }
        DataType::Float64 => {
            let floats = array.as_primitive::<Float64Type>();
            Arc::new(floats.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x }))
        }
        of if item_type(of).is_some() => {
            let data = array.to_data();
            let items = canonical(&make_array(data.child_data()[0].clone()))?.to_data();
            make_array(data.into_builder().child_data(vec![items]).build()?)
        }
        _ => array.clone(),
    })
}
