"""Users' files and float models into designs."""
