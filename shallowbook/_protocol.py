"""What the command and its kernels agree on. It lies here so that the command loads no torch."""

from typing import Literal

Profile = Literal["smoke", "book", "full"]

CLAIM_KEY = "shallowbook_claim"  # a claim travels under it, in the metadata of a display output
SCHEDULER_VARIABLE = "SHALLOWBOOK_SCHEDULER"
