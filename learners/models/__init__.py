"""What the linear learners hold. A worker needs only these, and so is spared the import of scikit-learn."""
