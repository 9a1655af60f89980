//! Repairs and programs that are proved by running them: propose, execute, rank, refine.
//!
//! [`repair`] joins the four for a failing test, and [`eval`] for a benchmark. The server uses only [`propose`].

pub mod eval;
pub mod execute;
pub mod instruct;
pub mod propose;
pub mod rank;
pub mod refine;
pub mod repair;
