"""What the fixes of pipelines share."""
