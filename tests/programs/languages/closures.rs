// Two closures of one function, each with a caller of its own.
use std::hint::black_box;

fn first(work: &dyn Fn(u64) -> u64) -> u64 {
    work(black_box(1))
}

fn second(work: &dyn Fn(u64) -> u64) -> u64 {
    work(black_box(2))
}

fn main() {
    first(&|seed| (0..40_000_000).fold(seed, u64::wrapping_add));
    second(&|seed| (0..40_000_000).fold(seed, u64::wrapping_sub));
}
