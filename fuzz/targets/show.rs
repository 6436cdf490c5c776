//! Every view of `whydiff show`.

#![no_main]

whydiff_fuzz::target!(whydiff_fuzz::checks::show);
