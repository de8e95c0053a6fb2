// Spends CPU time in a generic function, on a thread of its own.
#[inline(never)]
fn burn<T: Into<u64>>(rounds: T) -> u64 {
    let mut sum = 0u64;
    for round in 0..rounds.into() {
        unsafe { std::ptr::write_volatile(&mut sum, std::ptr::read_volatile(&sum) / 3 + round) };
    }
    sum
}

#[inline(never)]
fn work() {
    println!("{}", burn(100_000_000u32));
}

fn main() {
    std::thread::spawn(work).join().unwrap();
}
