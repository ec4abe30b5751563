"""What the kinds `sample-order` and `class-order` share: sequences of rows, and the error curves along them."""
