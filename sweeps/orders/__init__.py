"""Orders as data, the space of all orders, and the sources that need no training run to find one."""
