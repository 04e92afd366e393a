"""Whether restoring helps an object detector."""
