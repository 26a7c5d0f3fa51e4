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
    pub const ARRAY_HAS_ALL: &str = "array_has_all";
    pub const ARRAY_HAS_ANY: &str = "array_has_any";
    pub const MAKE_ARRAY: &str = "make_array";
    pub const NAMED_STRUCT: &str = "named_struct";
    pub const GET_FIELD: &str = "get_field";
    pub const CONTAINS: &str = "contains";
    pub const ENDS_WITH: &str = "ends_with";
    pub const STARTS_WITH: &str = "starts_with";
    pub const GROUPING: &str = "grouping";
    /// Functions that make an array, a struct or a map of their arguments.
    pub const CONSTRUCTORS: [&str; 6] =
        [MAKE_ARRAY, "make_list", "array", NAMED_STRUCT, "map", "make_map"];
    /// Functions that take a type as text.
    pub const ARROW_CASTS: [&str; 2] = ["arrow_cast", "arrow_try_cast"];
    /// Aggregates that return one of their values.
    pub const EXTREMES: [&str; 2] = ["min", "max"];
    /// Functions that return one of their arguments.
    pub const CHOOSERS: [&str; 5] = ["coalesce", "nvl", "nullif", "greatest", "least"];
    /// Functions that give NULL if any argument is NULL, though DataFusion does not say so.
    pub const STRICT: [&str; 22] = [
        ARRAY_HAS_ALL,
        ARRAY_HAS_ANY,
        CONTAINS,
        ENDS_WITH,
        GET_FIELD,
        STARTS_WITH,
        "array_length",
        "btrim",
        "character_length",
        "date_part",
        "date_trunc",
        "left",
        "levenshtein",
        "lower",
        "ltrim",
        "regexp_like",
        "replace",
        "right",
        "rtrim",
        "strpos",
        "substr",
        "upper",
    ];
}
