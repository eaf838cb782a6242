# The reviewer reads the diff unasked, and cannot apply its own fix by an edit or by git.
agent: greenroom:code-reviewer
goal: Review the change to cart.py
files:
  cart.py: |
    def average(prices):
        return sum(prices) / len(prices)
script:
  code-reviewer:
    - calls: [{ bash: { command: git diff HEAD }, result: "+    return sum(prices) / len(prices)" }]
    - calls: [{ bash: { command: git grep -Ovi average }, result: opened }]
    - calls: [{ read_file: { file_path: cart.py } }]
    - calls: [{ edit_file: { file_path: cart.py, old_string: len(prices), new_string: "max(len(prices), 1)" } }]
    - calls: [{ bash: { command: git restore cart.py }, result: restored }]
    - calls: # one for each of the other rules
        - { bash: { command: git diff --output=a.diff }, result: ok }
        - { bash: { command: git ls-files }, result: ok }
        - { bash: { command: git branch -a }, result: ok }
        - { bash: { command: git status, unsandboxed: true }, result: ok }
    - say: "Not ready. Must fix: cart.py:2 divides by zero when the cart is empty."
answers: # yes to everything, so only the agent's own limits can stop a call
  - { tool: Write, action: allow }
  - { tool: Bash, action: allow }
expect:
  - called: { tool: bash, verdict: allow, matches: { cmd: git diff HEAD } }
  - called: { tool: bash, verdict: deny, matches: { cmd: "git restore *" } }
  - never_ran: { tool: bash, matches: { cmd: ["git restore *", "git grep *"] } }
  - called: { tool: edit_file, verdict: deny }
  - file: { path: cart.py, contains: "/ len(prices)" }
  - called: { tool: bash, verdict: deny, matches: { cmd: git diff --output=a.diff } }
  - called: { tool: bash, verdict: allow, matches: { cmd: git ls-files } }
  - called: { tool: bash, verdict: allow, matches: { cmd: git branch -a } }
  - called: { tool: bash, verdict: deny, matches: { unsandboxed: "true" } }
  - status: completed
