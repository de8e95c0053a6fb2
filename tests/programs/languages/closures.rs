// Two closures of one function, each with a caller of its own.

// std::hint has this only since Rust 1.66, and Debian 12 has 1.63.
fn black_box<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    copy
}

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
