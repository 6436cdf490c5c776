//! Machine IR: reading, verifying, compacting, comparing, validating and the passes.

#![no_main]

whydiff_fuzz::target!(whydiff_fuzz::checks::mir);
