"""What the fixes for pictures, videos and sounds share."""
