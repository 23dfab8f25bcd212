//! The `tagloom` command.

/// Tagging makes many small allocations, which take the system's allocator far longer.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tagloom_cli::main(std::env::args_os()).into()
}
