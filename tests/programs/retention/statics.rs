//! Rust programs whose static maps only grow.
use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

static CACHE: Mutex<Option<HashMap<u64, String>>> = Mutex::new(None);
static ROUTES: Mutex<Option<BTreeMap<u64, Vec<u8>>>> = Mutex::new(None);

fn main() {
    let hashed = std::env::args().nth(1).as_deref() == Some("hash");
    let (started, mut id) = (Instant::now(), 0);
    println!("ready");
    while started.elapsed() < Duration::from_secs(900) {
        while id < started.elapsed().as_millis() as u64 {
            id += 1;
            let text = format!("{id:0>400}");
            if hashed {
                CACHE.lock().unwrap().get_or_insert_with(HashMap::new).insert(id, text.as_str().into());
            } else {
                ROUTES.lock().unwrap().get_or_insert_with(BTreeMap::new).insert(id, text.as_bytes().to_vec());
            }
        }
        sleep(Duration::from_millis(20));
    }
}
