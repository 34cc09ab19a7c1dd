"""The parts of check_arithmetic.py."""
