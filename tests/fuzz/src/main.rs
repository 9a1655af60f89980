//! Runs one target of [`tocopo_fuzz`] under libFuzzer. `scripts/fuzz` builds it with coverage.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use tocopo_fuzz::{TARGETS, Target};

/// Its seeds are written into the folder that `FUZZ_CORPUS` names.
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let [name, corpus] =
        ["FUZZ_TARGET", "FUZZ_CORPUS"].map(|name| std::env::var(name).expect("run scripts/fuzz"));
    let target = TARGETS
        .iter()
        .find(|target| target.name == name)
        .expect("there is no such target");
    for (number, seed) in (target.seeds)().into_iter().enumerate() {
        std::fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).expect("cannot write a seed");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |data: &[u8]| {
    (TARGET.read)(data);
});
