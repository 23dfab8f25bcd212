//! One module for each command.

pub mod convert;
pub mod eval;
pub mod info;
pub mod pretrain;
pub mod score;
pub mod stats;
pub mod tag;
pub mod train;
