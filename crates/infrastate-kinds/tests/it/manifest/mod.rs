//! What all kinds share.

mod documents;
mod pods;
mod scalars;
