"""Users' tables and arrays into samples, and answers back into their files."""
