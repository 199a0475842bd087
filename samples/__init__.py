"""One kernel a reason, with its cure, shipped inside the package as `diagnose.samples`."""
