"""What several fixes share. It imports no fault, and nothing of the engine."""
