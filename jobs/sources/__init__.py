"""Raw dumps to rows, without Spark: layouts are field mappings over a few shared readers."""
