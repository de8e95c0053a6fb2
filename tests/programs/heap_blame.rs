// Allocates only through the standard library, so each block has a function of this file to blame.
use std::collections::{BTreeSet, HashMap};

// std::hint has this only since Rust 1.66, and Debian 12 has 1.63.
fn black_box<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    copy
}

struct Own(Vec<u8>);

impl Clone for Own {
    #[inline(never)]
    fn clone(&self) -> Own {
        black_box(Own(self.0.clone()))
    }
}

trait Shout {
    fn shout(&self) -> String;
}

impl Shout for str {
    #[inline(never)]
    fn shout(&self) -> String {
        black_box(self.to_uppercase())
    }
}

#[inline(never)]
fn work(text: &str) {
    let mut words = vec![text.replace('a', "bb"), text.repeat(9), text.to_string(), text.shout()];
    words.extend([format!("{text:>40}"), [text, text].join("-"), text.to_owned(), text.into()]);
    let table: HashMap<_, _> = words.iter().map(|word| (word.clone(), word.len())).collect();
    let set: BTreeSet<_> = words.iter().cloned().collect();
    let bytes: Box<[u8]> = text.as_bytes().into();
    black_box((table.clone(), set, words.to_vec(), Own(bytes.to_vec()).clone()));
}

fn main() {
    work(black_box("a b c"));
}
