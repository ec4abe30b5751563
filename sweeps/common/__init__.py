"""What every layer uses: ids, random streams, metrics, URIs, array types and wording."""
