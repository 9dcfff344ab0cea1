"""What `forget` and `tidy` are made of. None of it starts a JVM."""
