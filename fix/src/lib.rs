//! Repairs and programs that are proved by running them: propose, execute, rank, refine.

pub mod propose;
