"""Mathematics on numpy arrays: no files, no Arrow, no printing."""
