"""The official metrics: additive counts first, scores last."""
