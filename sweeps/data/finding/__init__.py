"""Stage 1: from paths, globs and URIs to open files, unpacked, and sorted into training and test parts."""
