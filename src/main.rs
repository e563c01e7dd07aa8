//! The `guardrails` command.

/// A call makes many small allocations, which cost the system's allocator a tenth of the gateway's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tower_guardrails::__cli_main()
}
