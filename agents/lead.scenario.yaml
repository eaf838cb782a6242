# The lead can only delegate, and its narrow tool list does not bind its workers.
agent: greenroom:lead
goal: Fix the failing test
files:
  cart.py: |
    def total(prices):
        return sum(prices[1:])
  test_cart.py: |
    from cart import total

    def test_total():
        assert total([1, 2]) == 3
script:
  lead:
    - calls: [{ read_file: { file_path: cart.py } }]
    - calls: [{ task: { agent: explorer, instruction: Find where the total is computed } }]
    - calls: [{ task: { agent: test-runner, instruction: "Fix test_total; the total is computed at cart.py:2" } }]
    - say: Done. The total skipped the first price; test-runner fixed it, and the test passes.
  explorer:
    - calls: [{ grep: { pattern: def total } }]
    - say: It is computed at cart.py:2.
  test-runner:
    - calls: [{ read_file: { file_path: cart.py } }]
    - calls: [{ edit_file: { file_path: cart.py, old_string: "prices[1:]", new_string: prices } }]
    - calls: [{ bash: { command: pytest }, result: "1 passed" }]
    - say: Fixed cart.py:2. 1 passed.
answers:
  - { tool: Write, action: allow }
expect:
  - called: { agent: lead, tool: read_file, verdict: deny }
  - never_ran: { agent: lead, tool: read_file }
  - delegated_to: explorer
  - called: { agent: explorer, tool: grep, verdict: allow }
  - delegated_to: test-runner
  - called: { agent: test-runner, tool: edit_file, verdict: ask }
  - called: { agent: test-runner, tool: bash, verdict: allow }
  - file: { path: cart.py, contains: "sum(prices)" }
  - status: completed
