"""Restoring files: the plan, its photos and videos, and the receipts."""
