"""Anything a user has, turned into cubins or listings. Finds and runs NVIDIA's tools."""
