"""One module for each outside library. Nothing else in the package imports them."""
