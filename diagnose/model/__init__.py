"""What a diagnosis consists of, as frozen data. The JSON report is these classes, field for field."""
