"""The `noma` command: runs, trials, flashing, sweeps, reports and benchmarks."""
