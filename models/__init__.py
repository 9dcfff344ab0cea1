"""PyTorch models, their trainer and their metrics. Arrow tables in, tensors out."""
