"""The serial link between a host and an engine: its protocol, its logic and the host's half."""
