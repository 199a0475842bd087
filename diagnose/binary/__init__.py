"""What a cubin says of itself: symbols, frames, limits, marks, relocations and embedded PTX."""
