// Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
use std::collections::{hash_map::RandomState, VecDeque};
use std::hash::{BuildHasher, Hasher};

fn below(bound: usize) -> usize {
    RandomState::new().build_hasher().finish() as usize % bound
}

fn record(mean_bytes: usize) -> Vec<u8> {
    std::hint::black_box(vec![b'x'; mean_bytes / 4 + below(mean_bytes * 3 / 2)])
}

fn main() {
    let (mut sessions, mut kept) = (vec![Vec::new(); 2048], VecDeque::new());
    let (mut scratch, mut table) = (Vec::new(), Vec::new());
    for line in std::io::stdin().lines() {
        let numbers: Vec<usize> = line.unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
        let [churn, session_bytes, add, drop, scratch_count, table_kib] = numbers[..] else { panic!("six numbers") };
        (0..churn).for_each(|_| sessions[below(2048)] = record(session_bytes));
        kept.extend((0..add).map(|_| record(1024)));
        kept.drain(..drop);
        scratch.resize_with(scratch_count, || record(256 << 10));
        table.resize(table_kib << 10, b'x');
        std::hint::black_box(&table);
    }
}
