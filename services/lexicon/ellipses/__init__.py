"""The binary-input paper's lexicons: posterior matching over ordered ellipses."""
