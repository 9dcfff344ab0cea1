"""CAML: co-attentive multi-task learning for explainable recommendation (Chen et al., 2019)."""
