"""What models read, and how it is made from Arrow tables."""
