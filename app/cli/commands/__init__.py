"""Each module holds one `command`. The API is imported on first use, so that help is quick."""
