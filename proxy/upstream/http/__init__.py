"""An HTTP/1.1 client for what a relay needs. docs/architecture.md says why it is not aiohttp."""
