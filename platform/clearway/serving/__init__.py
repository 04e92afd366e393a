"""The entry point that every registered model's stored code imports. It must never move."""

from clearway.serving.model import ServedModel

__all__ = ["ServedModel"]
