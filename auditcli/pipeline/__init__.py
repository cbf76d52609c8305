"""What joins the layers: open a source, feed the checks, gather the report."""
