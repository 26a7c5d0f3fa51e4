//! `vector_search`, from SQL to rows.
//!
//! `relation` turns the call into a `node`. Before DataFusion changes the plan, `conditions` types
//! the literals, `lateral` joins the node to its queries and `pushdown` moves conjuncts into it, so
//! the rows found depend on the SQL alone, never on the optimizer, which `guard` keeps out. `rules`
//! ties these into a session, and `exec` runs the node. `direct` is a short cut for the simplest
//! statements.

mod columns;
mod conditions;
pub mod direct;
mod exec;
mod guard;
mod lateral;
mod node;
mod pushdown;
mod queries;
mod relation;
mod rules;

pub use self::guard::Guarded;
pub use self::queries::vector_from_json;
pub use self::relation::{Relations, is_vector_search};
pub use self::rules::{PlanSearches, Planner, rewrite};
