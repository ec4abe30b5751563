"""The kinds that teach one split in many orders. Each is put together from its sources of orders and its scoring."""
