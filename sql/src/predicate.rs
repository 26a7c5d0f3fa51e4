//! Translates a conjunct into the core's syntax. Values travel as parameters, never as text.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Like, Operator};

use crate::comparisons::without_nan_rule;
use crate::literals::{constant_items, is_comparison};
use crate::names::function::{
    ARRAY_HAS, ARRAY_HAS_ALL, ARRAY_HAS_ANY, CONTAINS, ENDS_WITH, GET_FIELD, STARTS_WITH,
};
use crate::native::{Parameter, Predicate};
use crate::search::subquery_of;
use crate::values::{compares_alike, is_uuid_text, item_type, list_parameter, parameter};

/// A conjunct that is deeper, or has more values, is evaluated by DataFusion. Both stay within the
/// limits of the core's parser.
const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 1_000_000;
/// DataFusion takes longer to plan a conjunct with more values than the core takes to search.
const MAX_RECHECKED_VALUES: usize = 1_000;

/// A conjunct that is pushed down to the core.
#[derive(Debug)]
pub struct Pushed {
    pub expr: Expr,
    pub predicate: Predicate,
    pub blanks: Vec<Blank>,
    /// Whether DataFusion evaluates it as the core does on every row, and so can check the result.
    pub recheck: bool,
    /// Whether it tests a field of a ROW.
    pub reads_field: bool,
}

/// A parameter that each query of a lateral join fills in.
#[derive(Debug)]
pub struct Blank {
    /// Its place among the predicate's parameters.
    pub position: usize,
    /// An expression over the left side.
    pub value: Expr,
    /// The type that it, or each of its items, is compared with.
    column: DataType,
}

impl Blank {
    pub fn fill(&self, value: &ScalarValue) -> Option<Parameter> {
        parameter(value, &self.column).or_else(|| list_parameter(value, &self.column))
    }
}

pub fn translate(conjunct: &Expr, schema: &Schema) -> Option<Pushed> {
    translate_lateral(conjunct, schema, None)
}

/// What uses only the columns of `left` becomes a [`Blank`].
pub fn translate_lateral(
    conjunct: &Expr,
    schema: &Schema,
    left: Option<&DFSchema>,
) -> Option<Pushed> {
    let (params, blanks) = Default::default();
    let mut translator =
        Translator { schema, left, params, blanks, recheck: true, reads_field: false };
    // A filter keeps only the rows where it is true, so an outer IS TRUE changes nothing.
    let bare = if let Expr::IsTrue(inner) = conjunct { inner } else { conjunct };
    let text = translator.condition(bare, 0)?;
    let Translator { params, blanks, recheck, reads_field, .. } = translator;
    (params.len() <= MAX_VALUES).then(|| Pushed {
        expr: conjunct.clone(),
        recheck: recheck && params.len() <= MAX_RECHECKED_VALUES,
        predicate: Predicate { text, params },
        blanks,
        reads_field,
    })
}

pub fn conjunction(conjuncts: &[Arc<Pushed>]) -> Predicate {
    conjuncts.iter().fold(Predicate::default(), |all, pushed| all.and(&pushed.predicate))
}

struct Translator<'a> {
    schema: &'a Schema,
    left: Option<&'a DFSchema>,
    params: Vec<Parameter>,
    blanks: Vec<Blank>,
    recheck: bool,
    reads_field: bool,
}

/// A column, or a field or a map's value inside one.
struct Operand {
    text: String,
    of: DataType,
}

impl Operand {
    fn into_double(self) -> Option<Self> {
        let text = match self.of {
            // Each of its values has a DOUBLE that prints it, so its index can be used.
            DataType::Decimal128(digits, _) if u32::from(digits) <= f64::DIGITS => self.text,
            DataType::Int64 | DataType::Float32 => format!("CAST({} AS DOUBLE)", self.text),
            // DataFusion does not always round a longer DECIMAL to the nearest DOUBLE.
            _ => return None,
        };
        Some(Self { text, of: DataType::Float64 })
    }
}

fn not(negated: bool) -> &'static str {
    if negated { "NOT " } else { "" }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Translator<'_> {
    /// The text binds at least as tightly as AND.
    fn condition(&mut self, expr: &Expr, depth: usize) -> Option<String> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.left_type(expr) == Some(DataType::Boolean) {
            self.bind(expr, &DataType::Boolean)?;
            return Some("?".to_owned());
        }
        let mut inner = |expr: &Expr| self.condition(expr, depth + 1);
        Some(match expr {
            Expr::Alias(alias) => inner(&alias.expr)?,
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let parts = split_binary(expr, *op).into_iter().map(inner);
                format!("({})", parts.collect::<Option<Vec<_>>>()?.join(&format!(" {op} ")))
            }
            Expr::Not(expr) => format!("NOT ({})", inner(expr)?),
            Expr::IsTrue(expr) => format!("({}) IS TRUE", inner(expr)?),
            Expr::IsFalse(expr) => format!("({}) IS FALSE", inner(expr)?),
            Expr::IsNotTrue(expr) => format!("({}) IS NOT TRUE", inner(expr)?),
            Expr::IsNotFalse(expr) => format!("({}) IS NOT FALSE", inner(expr)?),
            Expr::Literal(ScalarValue::Boolean(value), _) => {
                value.map_or("NULL".to_owned(), |value| value.to_string())
            }
            Expr::IsNull(operand) => format!("{} IS NULL", self.operand(operand)?.text),
            Expr::IsNotNull(operand) => format!("{} IS NOT NULL", self.operand(operand)?.text),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                self.comparison(left, *op, right)?
            }
            Expr::Between(between) if self.left_type(&between.expr).is_some() => {
                let low = self.comparison(&between.expr, Operator::GtEq, &between.low)?;
                let high = self.comparison(&between.expr, Operator::LtEq, &between.high)?;
                format!("{}({low} AND {high})", not(between.negated))
            }
            Expr::Between(between) => {
                let text = self.compared(&between.expr, [&*between.low, &*between.high])?;
                format!("{text} {}BETWEEN ? AND ?", not(between.negated))
            }
            Expr::InList(list) if !list.list.is_empty() => {
                let text = self.compared(&list.expr, &list.list)?;
                format!("{text} {}IN (?{})", not(list.negated), ",?".repeat(list.list.len() - 1))
            }
            Expr::Like(like) => self.like(like)?,
            Expr::ScalarFunction(call) if call.name() != GET_FIELD => {
                let [first, second] = &call.args[..] else {
                    return None;
                };
                self.function(call.name(), first, second)?
            }
            _ => self.operand(expr).filter(|operand| operand.of == DataType::Boolean)?.text,
        })
    }

    fn comparison(&mut self, left: &Expr, operator: Operator, right: &Expr) -> Option<String> {
        is_comparison(operator).then_some(())?;
        Some(if self.path(left).is_some() {
            format!("{} {operator} ?", self.compared(left, [right])?)
        } else {
            format!("{} {} ?", self.compared(right, [left])?, operator.swap()?)
        })
    }

    /// Binds the values that an operand is compared with, and returns the operand's text.
    fn compared<'e>(
        &mut self,
        operand: &Expr,
        values: impl IntoIterator<Item = &'e Expr> + Copy,
    ) -> Option<String> {
        let mut operand = self.operand(operand)?;
        let is_double = |value: &Expr| self.left_type(value) == Some(DataType::Float64);
        if matches!(operand.of, DataType::Int64 | DataType::Float32)
            && values.into_iter().any(is_double)
        {
            operand = operand.into_double()?;
        }
        values.into_iter().try_for_each(|value| self.bind(value, &operand.of))?;
        Some(operand.text)
    }

    fn function(&mut self, name: &str, first: &Expr, second: &Expr) -> Option<String> {
        if matches!(name, STARTS_WITH | ENDS_WITH | CONTAINS) {
            return Some(format!("{name}({}, ?)", self.text_operand(first, second)?));
        }
        // A recheck would fetch a list for each row found.
        self.recheck = false;
        let is_first_stored = self.path(first).is_some();
        match name {
            ARRAY_HAS if is_first_stored => {
                let list = self.operand(first)?;
                self.bind(second, item_type(&list.of)?)?;
                Some(format!("array_contains({}, ?)", list.text))
            }
            ARRAY_HAS => {
                self.bind_list(first, &self.path(second)?.0.of)?;
                Some(format!("array_contains(?, {})", self.operand(second)?.text))
            }
            ARRAY_HAS_ANY if !is_first_stored => {
                self.path(second)?;
                self.function(name, second, first)
            }
            ARRAY_HAS_ANY | ARRAY_HAS_ALL => {
                let list = self.operand(first)?;
                self.bind_list(second, item_type(&list.of)?)?;
                Some(format!("{name}({}, ?)", list.text))
            }
            _ => None,
        }
    }

    /// In DataFusion a backslash escapes, with or without ESCAPE.
    fn like(&mut self, like: &Like) -> Option<String> {
        like.escape_char.is_none_or(|escape| escape == '\\').then_some(())?;
        let mut pattern = like.pattern.as_literal()?.try_as_str()??.chars();
        while pattern.any(|character| character == '\\') {
            pattern.next().filter(|escaped| matches!(escaped, '%' | '_' | '\\'))?;
        }
        let text = self.text_operand(&like.expr, &like.pattern)?;
        // The two fold the case of a few letters differently.
        self.recheck &= !like.case_insensitive;
        let operator = if like.case_insensitive { "ILIKE" } else { "LIKE" };
        Some(format!("{text} {}{operator} ? ESCAPE '\\'", not(like.negated)))
    }

    fn text_operand(&mut self, operand: &Expr, text: &Expr) -> Option<String> {
        let operand = self.operand(operand).filter(|operand| operand.of == DataType::Utf8)?;
        self.bind(text, &operand.of)?;
        Some(operand.text)
    }

    fn operand(&mut self, expr: &Expr) -> Option<Operand> {
        let (operand, keys) = self.path(expr)?;
        self.reads_field |= matches!(expr, Expr::ScalarFunction(call) if call.name() == GET_FIELD)
            && keys.is_empty();
        self.params.extend(keys);
        // A recheck would fetch the whole of a nested column, of which the core reads one leaf.
        self.recheck &= expr.try_as_col().is_some();
        // It would also fetch blobs, which the core tests from their files' indexes.
        self.recheck &= operand.of != DataType::LargeBinary;
        Some(operand)
    }

    /// The operand, and the keys that it looks up in maps.
    fn path(&self, expr: &Expr) -> Option<(Operand, Vec<Parameter>)> {
        match without_nan_rule(expr) {
            Expr::Column(column) if self.left.is_none_or(|left| !left.has_column(column)) => {
                let of = self.schema.column_with_name(&column.name)?.1.data_type().clone();
                Some((Operand { text: quoted(&column.name), of }, Vec::new()))
            }
            Expr::Cast(cast)
                if self.left.is_some() && *cast.field.data_type() == DataType::Float64 =>
            {
                let (operand, keys) = self.path(&cast.expr)?;
                Some((operand.into_double()?, keys))
            }
            Expr::ScalarFunction(call) if call.name() == GET_FIELD => {
                let (whole, steps) = call.args.split_first()?;
                let (mut operand, mut keys) = self.path(whole)?;
                for step in steps {
                    let step = step.as_literal().filter(|step| !step.is_null())?;
                    let (text, of) = match &operand.of {
                        DataType::Struct(fields) => {
                            let (_, field) = fields.find(step.try_as_str()??)?;
                            (format!(".{}", quoted(field.name())), field.data_type())
                        }
                        DataType::Map(entry, _) => {
                            let DataType::Struct(pair) = entry.data_type() else {
                                return None;
                            };
                            keys.push(parameter(step, pair[0].data_type())?);
                            ("[?]".to_owned(), pair[1].data_type())
                        }
                        _ => return None,
                    };
                    operand = Operand { text: format!("{}{text}", operand.text), of: of.clone() };
                }
                Some((operand, keys))
            }
            _ => None,
        }
    }

    /// The type of an expression that has one value for each row of the left side.
    fn left_type(&self, expr: &Expr) -> Option<DataType> {
        let left = self.left.filter(|_| expr.as_literal().is_none())?;
        let is_foreign = |expr: &Expr| {
            Ok(match expr {
                Expr::Column(column) => !left.has_column(column),
                Expr::ScalarSubquery(subquery) => !subquery.outer_ref_columns.is_empty(),
                _ => subquery_of(expr).is_some(),
            })
        };
        if expr.exists(is_foreign).ok()? { None } else { expr.get_type(left).ok() }
    }

    fn bind(&mut self, expr: &Expr, column: &DataType) -> Option<()> {
        if let Some(of) = self.left_type(expr) {
            return compares_alike(column, &of).then(|| self.leave_blank(expr, column));
        }
        let value = expr.as_literal()?;
        let of = value.data_type();
        (compares_alike(column, &of) || column.is_floating()).then_some(())?;
        let is_nan = |value: &Parameter| matches!(value, Parameter::Double(x) if x.is_nan());
        self.params.push(parameter(value, column).filter(|value| !is_nan(value))?);
        // A recheck skips the rule for NaN, and would compare two types through a cast.
        self.recheck &= !column.is_floating() && of == *column;
        // In a column of UUIDs the core finds any spelling of one.
        self.recheck &= !is_uuid_text(value);
        Some(())
    }

    fn bind_list(&mut self, list: &Expr, column: &DataType) -> Option<()> {
        let Some(items) = constant_items(list) else {
            let is_alike = compares_alike(column, item_type(&self.left_type(list)?)?);
            return is_alike.then(|| self.leave_blank(list, column));
        };
        let is_alike = |item: &ScalarValue| compares_alike(column, &item.data_type());
        (items.iter().all(is_alike) && items.len() <= MAX_VALUES).then_some(())?;
        let items = items.iter().map(|item| parameter(item, column)).collect::<Option<_>>()?;
        self.params.push(Parameter::List(items));
        Some(())
    }

    fn leave_blank(&mut self, value: &Expr, column: &DataType) {
        let position = self.params.len();
        self.blanks.push(Blank { position, value: value.clone(), column: column.clone() });
        self.params.push(Parameter::Null);
    }
}
