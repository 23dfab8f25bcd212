//! One module for each command, with its flags as `Args`, whose doc comments are its help, and a function `run`.

pub mod audit;
pub mod cache;
pub mod compare;
pub mod convert;
pub mod distil;
pub mod eval;
pub mod experiment;
pub mod info;
pub mod prelabel;
pub mod pretrain;
pub mod report;
pub mod score;
pub mod serve;
pub mod stats;
pub mod suggest;
pub mod tag;
pub mod train;
