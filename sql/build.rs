//! Links liblakesift, from `LAKESIFT_LIB_DIR` or else the project's environment.

use std::env;

fn main() {
    let folder = env::var("LAKESIFT_LIB_DIR")
        .unwrap_or_else(|_| concat!(env!("CARGO_MANIFEST_DIR"), "/../.conda/lib").to_owned());
    println!("cargo::rerun-if-env-changed=LAKESIFT_LIB_DIR");
    println!("cargo::rustc-link-search=native={folder}");
    println!("cargo::rustc-link-lib=dylib=lakesift");
    // The shell is installed in bin/, and the library in lib/pythonX.Y/site-packages/lakesift_sql/.
    println!("cargo::rustc-link-arg-bins=-Wl,-rpath,$ORIGIN/../lib");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-rpath,$ORIGIN/../../..");
    println!("cargo::rustc-link-arg-tests=-Wl,-rpath,{folder}");
}
