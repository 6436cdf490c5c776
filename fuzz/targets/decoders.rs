//! The decoders of machine code.

#![no_main]

whydiff_fuzz::target!(whydiff_fuzz::checks::decode);
