"""The parts of the kind `stages`: draws of rows, the choice of C and σ, and one trial."""
