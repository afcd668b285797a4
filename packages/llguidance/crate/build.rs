fn main() {
    // Node unloads an addon when the worker that loaded it exits, while the pool's threads may still run its code.
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo:rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
