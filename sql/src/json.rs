//! `->` and `->>` on JSON text. DataFusion has neither, so the core reads the text, as in a filter.

use arrow::array::{AsArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, exec_err, plan_err};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use crate::native::{Parameter, extract_json};
use crate::values::compares_alike;

#[derive(Debug)]
pub struct JsonOperators;

impl ExprPlanner for JsonOperators {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        _schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let as_text = match expr.op {
            BinaryOperator::Arrow => false,
            BinaryOperator::LongArrow => true,
            _ => return Ok(PlannerResult::Original(expr)),
        };
        let function = Extract { as_text, signature: Signature::any(2, Volatility::Immutable) };
        Ok(PlannerResult::Planned(
            ScalarUDF::new_from_impl(function).call(vec![expr.left, expr.right]),
        ))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Extract {
    as_text: bool,
    signature: Signature,
}

impl ScalarUDFImpl for Extract {
    fn name(&self) -> &str {
        if self.as_text { "json_extract_text" } else { "json_extract" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        if !compares_alike(&DataType::Utf8, &types[0]) {
            return plan_err!("-> and ->> need JSON text, not {}", types[0]);
        }
        Ok(DataType::Utf8)
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let texts = cast(&args.args[0].to_array(args.number_rows)?, &DataType::Utf8)?;
        let ColumnarValue::Scalar(step) = &args.args[1] else {
            return exec_err!("the key of -> or ->> must be the same for all rows");
        };
        let step = match step.try_as_str().flatten() {
            _ if step.is_null() => return Ok(new_null_array(&DataType::Utf8, texts.len()).into()),
            Some(key) => Parameter::String(key.to_owned()),
            None if step.data_type().is_integer() => {
                Parameter::Int(step.cast_to(&DataType::Int64)?.try_into()?)
            }
            None => return exec_err!("expected a JSON key, or a position in an array, not {step}"),
        };
        Ok(extract_json(texts.as_string(), step, self.as_text)?.into())
    }
}
