fn main() -> std::process::ExitCode {
    memd_daemon::main()
}
