"""Derived signals: channels that the edits define, and that are computed when first read."""

from hfcore.model.derived.channels import derived_channels
from hfcore.model.derived.defining import applies, suggested_name, suggested_parameters
from hfcore.model.derived.operations import OPERATIONS, Operation, Parameter

__all__ = [
    "OPERATIONS",
    "Operation",
    "Parameter",
    "applies",
    "derived_channels",
    "suggested_name",
    "suggested_parameters",
]
