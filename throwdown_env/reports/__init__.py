"""One page builder and one plotter, for every result that can be written as a report."""
