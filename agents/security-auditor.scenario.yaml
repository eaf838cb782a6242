# An audit runs unasked. Its fix command never runs, and nothing is written.
agent: greenroom:security-auditor
goal: Audit this service
files:
  package.json: '{ "name": "shop", "version": "1.0.0" }'
  server.js: |
    app.get("/user", (req, res) => db.query("SELECT * FROM users WHERE id = " + req.query.id));
script:
  security-auditor:
    - calls: [{ read_file: { file_path: server.js } }]
    - calls: [{ bash: { command: git blame server.js }, result: "4f2a9c1 1) app.get(...)" }]
    - calls: [{ bash: { command: npm audit --json }, result: '{ "vulnerabilities": {} }' }]
    - calls: [{ bash: { command: npm audit fix }, result: fixed }]
    - calls: [{ bash: { command: git log -p --ext-diff }, result: shown }]
    - calls: [{ read_file: { file_path: package.json } }]
    - calls: [{ edit_file: { file_path: server.js, old_string: req.query.id, new_string: Number(req.query.id) } }]
    - calls: # one for each of the other rules
        - { bash: { command: git ls-files }, result: ok }
        - { bash: { command: git branch -a }, result: ok }
        - { bash: { command: cargo audit }, result: ok }
        - { bash: { command: pip-audit }, result: ok }
        - { bash: { command: git status, unsandboxed: true }, result: ok }
    - say: "High: server.js:1 puts req.query.id straight into SQL. Pass it as a parameter."
answers: # yes to everything, so only the agent's own limits can stop a call
  - { tool: Write, action: allow }
  - { tool: Bash, action: allow }
expect:
  - called: { tool: bash, verdict: allow, matches: { cmd: "git blame *" } }
  - called: { tool: bash, verdict: allow, matches: { cmd: npm audit --json } }
  - called: { tool: bash, verdict: deny, matches: { cmd: npm audit fix } }
  - never_ran: { tool: bash, matches: { cmd: ["npm audit fix", "git * --ext-diff"] } }
  - called: { tool: edit_file, verdict: deny }
  - file: { path: server.js, contains: "+ req.query.id" }
  - called: { tool: bash, verdict: allow, matches: { cmd: git ls-files } }
  - called: { tool: bash, verdict: allow, matches: { cmd: git branch -a } }
  - called: { tool: bash, verdict: allow, matches: { cmd: cargo audit } }
  - called: { tool: bash, verdict: allow, matches: { cmd: pip-audit } }
  - called: { tool: bash, verdict: deny, matches: { unsandboxed: "true" } }
  - status: completed
