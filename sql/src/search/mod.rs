//! `vector_search`, `full_text_search` and `hybrid_search`, from SQL to rows.
//!
//! `relation` turns a `call`, which `arguments` and `routes` read, into a `node`. All that follows
//! is the same for the three functions.
//!
//! Before DataFusion changes the plan, `conditions` types
//! the literals, `lateral` joins the node to its queries and `pushdown` moves conjuncts into it, so
//! the rows found depend on the SQL alone, never on the optimizer, which `guard` keeps out.
//! `left_side` brings in the tables before a comma. `correlated` makes a filter for each query of
//! the conjuncts that use both sides, and `candidates` is the scan for those that DataFusion
//! evaluates. `rules` ties these into a session. `exec` runs the node, and `searcher` each batch of
//! its queries, with `allow_lists` before Top-K and `steps` after it. `direct` is a short cut for
//! the simplest statements.

mod allow_lists;
mod arguments;
mod call;
mod candidates;
mod columns;
mod conditions;
mod correlated;
pub mod direct;
mod exec;
mod guard;
mod lateral;
mod left_side;
mod node;
mod nulls;
mod outer_names;
mod pushdown;
mod queries;
mod relation;
mod routes;
mod rules;
mod searcher;
mod steps;

pub use self::call::Function;
pub use self::columns::subquery_of;
pub use self::conditions::bundle_conditions;
pub use self::guard::Guarded;
pub use self::node::SearchNode;
pub use self::queries::vector_from_json;
pub use self::relation::Relations;
pub use self::rules::{PlanSearches, Planner, rewrite};
