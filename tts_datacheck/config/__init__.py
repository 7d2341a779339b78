"""A trainer's config and checkout, read and edited without running any of it."""
