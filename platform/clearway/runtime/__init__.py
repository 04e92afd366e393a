"""Storage, retries, child processes, memory, devices and progress."""
