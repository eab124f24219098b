fn main() -> std::process::ExitCode {
    memd_client::main()
}
