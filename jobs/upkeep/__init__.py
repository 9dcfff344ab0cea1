"""The commands that look after a dataset: `status`, `tidy` and `forget`."""
