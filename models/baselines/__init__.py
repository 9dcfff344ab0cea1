"""The models that CAESAR, CAML and `grounded` are compared with."""
