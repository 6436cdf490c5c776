//! LLVM IR and bitcode, without LLVM.

pub mod bitcode;
