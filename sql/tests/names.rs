//! DataFusion still has each name that the crate matches.

#[path = "../src/names.rs"]
mod names;

use datafusion::common::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::SessionContext;

// A name that is added to the module and not checked here is dead code, which fails `make lint`.
use crate::names::{function, rule};

#[test]
fn the_optimizer_has_each_guarded_rule() {
    let state = SessionContext::new().state();
    let known: Vec<_> = state.optimizers().iter().map(|rule| rule.name()).collect();
    for name in
        [rule::PUSH_DOWN_FILTER, rule::EXTRACT_LEAF_EXPRESSIONS, rule::PUSH_DOWN_LEAF_PROJECTIONS]
    {
        assert!(known.contains(&name), "{name} is not among {known:?}");
    }
}

/// An alias is not enough, since a call is matched by its function's own name.
#[test]
fn each_function_has_its_name() -> Result<()> {
    use function::*;
    let context = SessionContext::new();
    for name in [ARRAY_HAS, MAKE_ARRAY, NAMED_STRUCT]
        .into_iter()
        .chain(ARROW_CASTS)
        .chain(CHOOSERS)
        .chain(STRICT)
    {
        assert_eq!(context.udf(name)?.name(), name);
    }
    // lakesift adds `array`, and `make_map` is syntax.
    for name in CONSTRUCTORS.into_iter().filter(|name| !["array", "make_map"].contains(name)) {
        context.udf(name)?;
    }
    assert_eq!(context.udf("array_contains")?.name(), ARRAY_HAS);
    for name in EXTREMES.into_iter().chain([GROUPING]) {
        assert_eq!(context.udaf(name)?.name(), name);
    }
    Ok(())
}
