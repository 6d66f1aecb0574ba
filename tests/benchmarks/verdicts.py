"""How many 10% slowdowns `compare` catches, and how often it cries wolf, beside a plain 5% threshold.

The argument is the number of trials a row (default 200). Exits 1 if a row misses its target.
"""

import sys

from harness.results import SCENARIOS, nights, simulate

trials = int(sys.argv[1]) if len(sys.argv) > 1 else 200
rows = [(*row, False) for row in SCENARIOS] + [
    ("The third row, night by night: any alarm on the three nights", nights, 0.8, True)
]
missed = False
print("| Noise | Caught | False alarms | Plain 5%: caught | Plain 5%: false alarms |\n|---|--:|--:|--:|--:|")
for title, scenario, target, as_history in rows:
    shares = simulate(scenario, trials, as_history)
    print(f"| {title} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)
    missed |= shares[0] < target or shares[1] > 0.05
sys.exit(missed)
