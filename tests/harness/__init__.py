"""What the end-to-end tests and the benchmarks share: sandboxes, the binary, and a bad network."""

from harness.bridge import BINARY, REPOSITORY, Bridge, Running, wait_until
from harness.relay import Relay
from harness.sandbox import Sandbox

__all__ = ["BINARY", "REPOSITORY", "Bridge", "Relay", "Running", "Sandbox", "wait_until"]
