// Holds 64 MiB, after a panic in a thread and a child process.
#[inline(never)]
fn hold_in_rust() -> &'static [u8] {
    vec![1u8; 64 << 20].leak()
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let panicked = std::thread::spawn(|| panic!("{}", vec![1u8; 2 << 20].len())).join().is_err();
    let status = std::process::Command::new("sh").args(["-c", "exit 4"]).status().unwrap();
    let sum: u64 = hold_in_rust().iter().step_by(4096).map(|&byte| u64::from(byte)).sum();
    println!("{} {} {}", panicked, status, sum);
}
