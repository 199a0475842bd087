"""What earlier runs worked out, and what it rested on."""
