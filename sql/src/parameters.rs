//! Gives a statement's `?` or `$1` their values. These never pass through the parser.

use std::ops::ControlFlow;

use datafusion::common::{ParamValues, Result, ScalarValue, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Array, DictionaryField, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    TableFactor, Value, ValueWithSpan, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Location;

use crate::names::function::CONSTRUCTORS;
use crate::search::Function;
use crate::syntax::visit;
use crate::values::{items_of, number_text};

/// The value of each `$n` that is left in a statement.
#[derive(Default)]
pub struct Values(Option<ParamValues>);

impl Values {
    pub fn fill(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        match &self.0 {
            Some(values) => plan.replace_params_with_values(values),
            None => Ok(plan),
        }
    }
}

/// Numbers the `?` of a statement, and puts in the values that planning itself needs.
pub fn number(statement: &mut Statement, params: Vec<ScalarValue>) -> Result<Values> {
    // The parameters of these get their values later.
    if matches!(statement, Statement::Statement(sql) if matches!(**sql, ast::Statement::Prepare { .. } | ast::Statement::CreateFunction(_)))
    {
        return if params.is_empty() {
            Ok(Values(None))
        } else {
            plan_err!("this statement takes no params")
        };
    }
    let mut found = Found::default();
    visit(statement, &mut found)?;
    if found.highest > 0 && !found.marks.is_empty() {
        return plan_err!("a statement cannot have both ? and $1");
    }
    let count = found.highest + found.marks.len();
    if count != params.len() {
        return plan_err!("the statement has {count} parameters, but {} were given", params.len());
    }
    if count == 0 {
        return Ok(Values(None));
    }
    // The tree is not visited in the order of the text.
    found.marks.sort();
    let mut numbering = Numbering { marks: found.marks, values: params };
    visit(statement, &mut numbering)?;
    Ok(Values(Some(numbering.values.into())))
}

#[derive(Default)]
struct Found {
    /// Where each `?` stands.
    marks: Vec<Location>,
    highest: usize,
}

fn index_of(placeholder: &str) -> Option<usize> {
    placeholder.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
}

impl VisitorMut for Found {
    type Break = String;

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<String> {
        if let Value::Placeholder(name) = &value.value {
            match index_of(name) {
                Some(index) => self.highest = self.highest.max(index + 1),
                None if name == "?" => self.marks.push(value.span.start),
                None => {
                    return ControlFlow::Break(format!("{name} is no parameter; write ? or $1"));
                }
            }
        }
        ControlFlow::Continue(())
    }
}

struct Numbering {
    marks: Vec<Location>,
    values: Vec<ScalarValue>,
}

fn placeholder(index: usize) -> Value {
    Value::Placeholder(format!("${}", index + 1))
}

impl Numbering {
    fn value_of(&self, expr: &Expr) -> Option<&ScalarValue> {
        match expr {
            Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. }) => {
                self.values.get(index_of(name)?)
            }
            _ => None,
        }
    }

    fn fill_routes(&self, routes: &mut Expr) {
        match self.value_of(routes).and_then(as_route_part) {
            Some(literal) => *routes = literal,
            None => parts_of(routes).into_iter().for_each(|part| self.fill_routes(part)),
        }
    }
}

impl VisitorMut for Numbering {
    type Break = String;

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<String> {
        if matches!(&value.value, Value::Placeholder(name) if name == "?") {
            value.value = placeholder(self.marks.partition_point(|&mark| mark < value.span.start));
        }
        ControlFlow::Continue(())
    }

    /// A list in `IN (?)` stands for its items.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<String> {
        if let Expr::InList { list, .. } = expr {
            for member in std::mem::take(list) {
                let Some(items) = self.value_of(&member).and_then(items_of) else {
                    list.push(member);
                    continue;
                };
                let first = self.values.len();
                self.values.extend(items);
                list.extend(
                    (first..self.values.len()).map(|index| Expr::value(placeholder(index))),
                );
            }
        }
        ControlFlow::Continue(())
    }

    /// A search's table, column and routes are needed to plan it, and a literal query is planned
    /// quickest.
    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<String> {
        if let TableFactor::Function { name, args, .. } = factor
            && let Some(function) = Function::named(name)
        {
            for (position, arg) in unnamed(args).enumerate() {
                if function == Function::Hybrid && matches!(position, 1 | 2) {
                    self.fill_routes(arg);
                } else if let Some(literal) = self.value_of(arg).and_then(as_argument) {
                    *arg = literal;
                }
            }
        }
        ControlFlow::Continue(())
    }
}

fn unnamed(args: &mut [FunctionArg]) -> impl Iterator<Item = &mut Expr> {
    args.iter_mut().filter_map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Some(arg),
        _ => None,
    })
}

/// The items of an array, a struct or a map, as it is written.
fn parts_of(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Nested(expr) | Expr::Named { expr, .. } => vec![expr],
        Expr::Array(Array { elem: items, .. }) | Expr::Struct { values: items, .. } => {
            items.iter_mut().collect()
        }
        Expr::Dictionary(fields) => fields.iter_mut().map(|field| &mut *field.value).collect(),
        Expr::Map(map) => map.entries.iter_mut().map(|entry| &mut *entry.value).collect(),
        Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. })
            if CONSTRUCTORS.contains(&name.to_string().to_ascii_lowercase().as_str()) =>
        {
            unnamed(&mut list.args).collect()
        }
        _ => Vec::new(),
    }
}

/// Any value that routes are made of.
fn as_route_part(value: &ScalarValue) -> Option<Expr> {
    match value {
        _ if value.is_null() => Some(Expr::value(Value::Null)),
        // SQL has no struct without fields.
        ScalarValue::Struct(row) if row.num_columns() == 0 => Some(Expr::value(Value::Null)),
        ScalarValue::Struct(row) => {
            let fields = row.fields().iter().zip(row.columns()).map(|(field, values)| {
                let value = as_route_part(&ScalarValue::try_from_array(values, 0).ok()?)?;
                Some(DictionaryField {
                    key: Ident::with_quote('\'', field.name()),
                    value: Box::new(value),
                })
            });
            fields.collect::<Option<_>>().map(Expr::Dictionary)
        }
        _ => as_number(value)
            .or_else(|| as_argument(value))
            .or_else(|| as_array(value, as_route_part)),
    }
}

/// A string, or a list of numbers.
fn as_argument(value: &ScalarValue) -> Option<Expr> {
    if let Some(text) = value.try_as_str() {
        return Some(Expr::value(Value::SingleQuotedString(text?.to_owned())));
    }
    as_array(value, as_number)
}

fn as_number(value: &ScalarValue) -> Option<Expr> {
    let digits =
        number_text(value).filter(|_| !value.is_null() && value.data_type().is_numeric())?;
    Some(Expr::value(Value::Number(digits, false)))
}

fn as_array(list: &ScalarValue, as_item: fn(&ScalarValue) -> Option<Expr>) -> Option<Expr> {
    let elem = items_of(list)?.iter().map(as_item).collect::<Option<_>>()?;
    Some(Expr::Array(Array { elem, named: false }))
}
