//! What kinformer's library and its Go reader both need: reading JSON text without parsing it, hiding Secret values,
//! and the sizes of Go's allocations. It is a part of kinformer, and has no stable interface of its own.

pub mod blocks;
pub mod brackets;
pub mod go_allocator;
pub mod raw;
pub mod secret;
