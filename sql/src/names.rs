//! The rules and functions of DataFusion that this crate recognises by name.
//!
//! A rename upstream would silently stop a match, so `tests/names.rs` looks each one up.

pub mod rule {
    pub const PUSH_DOWN_FILTER: &str = "push_down_filter";
    pub const EXTRACT_LEAF_EXPRESSIONS: &str = "extract_leaf_expressions";
    pub const PUSH_DOWN_LEAF_PROJECTIONS: &str = "push_down_leaf_projections";
}

pub mod function {
    /// A call of its alias `array_contains` has this name too.
    pub const ARRAY_HAS: &str = "array_has";
    pub const CONTAINS: &str = "contains";
    pub const ENDS_WITH: &str = "ends_with";
    pub const STARTS_WITH: &str = "starts_with";
    pub const GROUPING: &str = "grouping";
}
