//! A Rust program whose registry is never pruned, among short-lived strings.
use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

#[inline(never)]
fn register(registry: &mut BTreeMap<u64, Vec<u8>>, id: u64) {
    registry.insert(id, vec![id as u8 | 1; 400]); /* leak: registry::register */
}

#[inline(never)]
fn render(id: u64) -> usize {
    let words: Vec<String> = (0..10).map(|word| format!("{id}-{word}")).collect();
    words.join(" ").len()
}

fn main() {
    let (mut registry, mut id, mut rendered) = (BTreeMap::new(), 0, 0);
    let started = Instant::now();
    println!("ready");
    while started.elapsed() < Duration::from_secs(900) {
        while id < started.elapsed().as_millis() as u64 {
            id += 1;
            rendered += render(id);
            register(&mut registry, id);
        }
        sleep(Duration::from_millis(20));
    }
    println!("{} {rendered}", registry.len());
}
