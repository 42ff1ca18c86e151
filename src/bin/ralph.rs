fn main() -> std::process::ExitCode {
    ralph::__main()
}
