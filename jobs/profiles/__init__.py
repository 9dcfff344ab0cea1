"""What may be said of each item. `features` and `score` both count it through `build`."""
