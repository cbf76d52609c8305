"""One module per verdict, each with `update(batch)` and `result()`."""
