"""The contract suite, which any model can be put through."""
