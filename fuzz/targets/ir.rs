//! LLVM IR and bitcode: reading, printing, comparing and running.

#![no_main]

whydiff_fuzz::target!(whydiff_fuzz::checks::ir);
