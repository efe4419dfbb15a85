"""The toys that programs run on."""
