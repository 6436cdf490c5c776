//! The ELF and DWARF readers and their comparer.

#![no_main]

whydiff_fuzz::target!(whydiff_fuzz::checks::compare);
