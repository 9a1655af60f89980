//! Lets the binaries find libtorch without `LD_LIBRARY_PATH`, and keeps its CUDA half linked.

use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    let Some(root) = std::env::var_os("LIBTORCH") else {
        return;
    };
    let libraries = PathBuf::from(root).join("lib");
    // The older kind of rpath also covers libtorch's own dependencies, such as its C++ runtime.
    println!(
        "cargo::rustc-link-arg=-Wl,--disable-new-dtags,-rpath,{}",
        libraries.display()
    );
    if libraries.join("libtorch_cuda.so").exists() {
        // No symbol of it is used directly, so the linker would drop it.
        println!("cargo::rustc-link-arg=-Wl,--no-as-needed,-ltorch_cuda,--as-needed");
    }
}
