//! Each reader but ELF's and LLVM's, through the comparison.

#![no_main]

whydiff_fuzz::target!(whydiff_fuzz::checks::compare);
