"""The only place for platform calls: files, locks, processes, signals, the terminal and the sandbox."""
