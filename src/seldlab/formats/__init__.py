"""Label and prediction files: one reader and one writer per format."""
