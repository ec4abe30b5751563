"""Stage 3, for images: their pixels, colours and range."""
