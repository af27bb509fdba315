"""The Python steps: each loads its declared inputs, makes one call to `modeling` and stores one table."""
