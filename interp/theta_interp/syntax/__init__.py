"""From text to a tree: lexer, brackets and layout, then a Lark grammar with error recovery."""
