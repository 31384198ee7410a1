"""Suites of questions with known answers, and how well predictions or a model answer them."""
