"""What any program needs: errors, safe output files, progress, TOML and child processes."""
