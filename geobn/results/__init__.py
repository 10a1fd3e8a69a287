"""What a job returns: layers, styles, maps and a report."""
