//! The `tagloom` command.

fn main() -> std::process::ExitCode {
    tagloom_cli::main(std::env::args_os()).into()
}
