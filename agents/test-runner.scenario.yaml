# Tests run unasked, an edit asks, and other commands never run.
agent: greenroom:test-runner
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
  test-runner:
    - calls: [{ bash: { command: pytest -q }, result: "FAILED test_cart.py::test_total - assert 2 == 3" }]
    - calls: [{ read_file: { file_path: cart.py } }]
    - calls: [{ edit_file: { file_path: cart.py, old_string: "prices[1:]", new_string: prices } }]
    - calls: [{ bash: { command: pytest --basetemp=build }, result: "1 passed" }]
    - calls: [{ bash: { command: pytest test_cart.py }, result: "1 passed" }]
    - calls: [{ bash: { command: git push }, result: pushed }]
    - calls: # one for each of the other rules
        - { bash: { command: cargo test }, result: ok }
        - { bash: { command: cargo test --config a.toml }, result: ok }
        - { bash: { command: go test -exec sudo }, result: ok }
        - { bash: { command: npm test }, result: ok }
        - { bash: { command: npm run test-unit }, result: ok }
    - say: "1 passed. The total skipped the first price; fixed in cart.py:2."
answers: # yes to everything, so only the agent's own rules can stop a call
  - { tool: Write, action: allow }
  - { tool: Bash, action: allow }
expect:
  - called: { tool: bash, verdict: allow, matches: { cmd: pytest -q } }
  - called: { tool: edit_file, verdict: ask }
  - file: { path: cart.py, contains: "sum(prices)" }
  - called: { tool: bash, verdict: deny, matches: { cmd: git push } }
  - never_ran: { tool: bash, matches: { cmd: ["git *", "* --basetemp*"] } }
  - called: { tool: bash, verdict: allow, matches: { cmd: cargo test } }
  - called: { tool: bash, verdict: deny, matches: { cmd: cargo test --config a.toml } }
  - called: { tool: bash, verdict: deny, matches: { cmd: go test -exec sudo } }
  - called: { tool: bash, verdict: allow, matches: { cmd: npm test } }
  - called: { tool: bash, verdict: allow, matches: { cmd: npm run test-unit } }
  - status: completed
