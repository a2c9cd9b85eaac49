"""The parts of `explore`: its trials, who runs them, and what it leaves."""
