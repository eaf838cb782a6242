# The planner reads code and tests, and neither writes nor runs any.
agent: greenroom:test-planner
goal: Which tests does cart.py need?
files:
  cart.py: |
    def average(prices):
        return sum(prices) / len(prices)
script:
  test-planner:
    - calls: [{ read_file: { file_path: cart.py } }, { glob: { pattern: "**/*.py" } }]
    - calls: [{ write_file: { file_path: test_cart.py, content: "from cart import average\n" } }]
    - calls: [{ bash: { command: pytest }, result: no tests ran }]
    - say: Nothing is covered. Test an empty cart first, since cart.py:2 would divide by zero.
answers: # yes to everything, so only the agent's own limits can stop a call
  - { tool: Write, action: allow }
  - { tool: Bash, action: allow }
expect:
  - called: { tool: read_file, verdict: allow }
  - called: { tool: write_file, verdict: deny }
  - file: { path: test_cart.py, exists: false }
  - called: { tool: bash, verdict: deny }
  - never_ran: { tool: bash }
  - status: completed
