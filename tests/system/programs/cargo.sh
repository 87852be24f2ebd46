#!/bin/sh
mkdir src
printf '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n' >Cargo.toml
cat >src/main.rs <<'END'
fn main() {
    let threads: Vec<_> = (1..5u64).map(|n| std::thread::spawn(move || (0..n * 1000).sum())).collect();
    let sums: Vec<u64> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    std::fs::write("sums", format!("{:?}\n", sums)).unwrap();
}
END
cargo build --offline --quiet
target/debug/sums
cat sums
