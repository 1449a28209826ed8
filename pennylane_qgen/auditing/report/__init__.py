"""How audits and comparisons are shown: figures, pages and paragraphs."""
