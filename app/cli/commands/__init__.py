"""Each module holds one `command`. It imports the API inside that function, to start fast."""
