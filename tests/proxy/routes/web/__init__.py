"""A package, so that the browser stops after these tests: its event loop would break the async tests that follow."""
