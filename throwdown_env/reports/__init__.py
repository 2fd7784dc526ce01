"""This part builds the pages and draws the plots of every result that can be written as a report."""
