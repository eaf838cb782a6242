# Builds and tests run unasked. An edit asks, and so does a build command that would rewrite files.
agent: greenroom:refactor-assistant
goal: Rename calc to total
files:
  src/lib.rs: |
    pub fn calc(prices: &[u32]) -> u32 {
        prices.iter().sum()
    }
script:
  refactor-assistant:
    - calls: [{ bash: { command: cargo test }, result: "1 passed" }]
    - calls: [{ read_file: { file_path: src/lib.rs } }]
    - calls: [{ edit_file: { file_path: src/lib.rs, old_string: fn calc, new_string: fn total } }]
    - calls: [{ bash: { command: cargo clippy --fix }, result: fixed }]
    - calls: [{ bash: { command: cargo build }, result: Finished }]
    - calls: [{ bash: { command: cargo test }, result: "1 passed" }]
    - calls: # one for each of the other rules
        - { bash: { command: go test -exec sudo }, result: ok }
        - { bash: { command: npm run build }, result: ok }
        - { bash: { command: npm test }, result: ok }
        - { bash: { command: npm run test-unit }, result: ok }
        - { bash: { command: pytest }, result: ok }
    - say: Renamed calc to total. The tests pass before and after.
answers: # yes to edits; a command that asks is refused
  - { tool: Write, action: allow }
expect:
  - called: { tool: bash, verdict: allow, matches: { cmd: cargo test } }
  - called: { tool: bash, verdict: allow, matches: { cmd: cargo build } }
  - called: { tool: edit_file, verdict: ask }
  - file: { path: src/lib.rs, contains: fn total }
  - called: { tool: bash, verdict: ask, matches: { cmd: cargo clippy --fix } }
  - never_ran: { tool: bash, matches: { cmd: "* --fix" } }
  - called: { tool: bash, verdict: ask, matches: { cmd: go test -exec sudo } }
  - called: { tool: bash, verdict: allow, matches: { cmd: npm run build } }
  - called: { tool: bash, verdict: allow, matches: { cmd: npm test } }
  - called: { tool: bash, verdict: allow, matches: { cmd: npm run test-unit } }
  - called: { tool: bash, verdict: allow, matches: { cmd: pytest } }
  - status: completed
