"""CUDA C++, read with tree-sitter."""
