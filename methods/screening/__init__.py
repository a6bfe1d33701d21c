"""The check of a cohort against a model's references, which every method shares."""
