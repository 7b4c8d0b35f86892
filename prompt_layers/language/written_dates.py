"""The dates that `expiry.resolve_dates` writes into a fact."""

import re

WRITTEN_DATE = re.compile(r"(?<![\d-])\d{4}-\d\d(?:-\d\d)?(?!\d)")
