"""The guard's rules, a file for each. check.py lists them in order."""
