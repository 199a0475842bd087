"""Control flow, liveness, stack addresses, frame layout and where a value comes from."""
