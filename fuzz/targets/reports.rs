//! Stored reports, ours and diffoscope's.

#![no_main]

whydiff_fuzz::target!(whydiff_fuzz::checks::report);
