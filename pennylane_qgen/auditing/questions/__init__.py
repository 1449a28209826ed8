"""The questions of an audit. Each file plans one question's fits, and judges them."""
